"""A user's labelled documents: which fields were right, and what the held-out ones can promise."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.extraction.guesses import Guess, Scales, Tree, lessons
from pickcite.extraction.merging import Merger, comparable
from pickcite.extraction.records import ExtractedField
from pickcite.extraction.schema import VALUE, Path, Schema, Shape, dotted
from pickcite.verification.corpus import Corpus

MIN_DOCUMENTS = 4

_NO_ITEM = object()


@dataclass(frozen=True)
class LabelledDocument:
    corpus: Corpus
    trees: Sequence[Tree]
    expected: Mapping[str, Any]

    def judged(
        self, schema: Schema, scales: Scales
    ) -> Iterator[tuple[ExtractedField, bool, list[tuple[Guess, bool]]]]:
        """Each field and whether it is right, and the same for its guesses. Free text has none."""
        merger = Merger(self.corpus, scales)
        data = merger.extraction(schema, self.trees, Usage()).data
        for path, shape, wanted in _paired(schema.root, data, self.expected, ()):
            if shape.kind != "free":
                found, guesses = merger.fields[path], merger.guesses[path]
                own = [
                    row
                    for one in guesses
                    if one.reads
                    for row in lessons(one, _is_right(shape, one.value, wanted), wanted is None)
                ]
                # That one part of several lacks a field says nothing about the document.
                taught = [row for row in own if len(guesses) == 1 or row[0].basis != "absent"]
                yield found, _is_right(shape, to_jsonable_python(found.value), wanted), taught


def expected_of(root: Shape, given: Any, number: int) -> Mapping[str, Any]:
    """As JSON. A misspelt key would teach that its field is not stated, so it is refused."""
    if isinstance(given, BaseModel):
        given = given.model_dump(mode="json", by_alias=True, exclude_unset=True)
    data = to_jsonable_python(given, fallback=repr)
    if fault := next(_faults(root, data or {}, ()), None) or (data is None and "it is None"):
        raise InputError(f"The expected value of example {number} does not fit: {fault}.")
    return dict(data)


def promised(
    taught: Sequence[tuple[ExtractedField, bool]],
    held: Sequence[tuple[ExtractedField, bool]],
    max_error: float,
    level: float,
) -> tuple[float | None, str]:
    """The confidence that a field needs to pass, and that in words."""
    from pickcite.decisions.classifier import guarantees

    def passing(rows: Sequence[tuple[ExtractedField, bool]]) -> tuple[np.ndarray, np.ndarray]:
        own = sorted(((f.confidence, ok) for f, ok in rows if not f.needs_review), reverse=True)
        return np.array([one for one, _ in own], float), np.array([ok for _, ok in own], bool)

    (confidence, right), (stated, was_right) = passing(held), passing(taught)
    expected = (2 - stated - was_right) / 2
    threshold = guarantees.answer_threshold(confidence, right, max_error, level, expected)
    if threshold is None:
        lowest, _ = guarantees.shortfall(confidence, right, max_error, level)
        return None, (
            f"No threshold could be certified for max_error={max_error}, so every field is "
            "doubtful. These documents could promise about "
            f"max_error={math.ceil(100 * lowest) / 100}."
        )
    share = np.count_nonzero(confidence >= threshold) / len(held)
    return threshold, (
        f"A field needs a confidence of {threshold:.3f}, which {share:.0%} of {len(held)} held-out "
        f"fields reach. With {level:.0%} confidence, at most {max_error:.1%} of the fields that "
        "need no review are wrong, on documents like these."
    )


def _faults(shape: Shape, value: Any, path: Path) -> Iterator[str]:
    name = dotted(path) or "it"
    if value is None:
        return
    if shape.is_leaf:
        try:
            shape.typed(value)
        except ValidationError:
            yield f"{name} is no {shape.format}"
    elif not isinstance(value, list if shape.kind == "list" else dict):
        yield f"{name} must be {'a list' if shape.kind == 'list' else 'an object'}"
    else:
        for step, below in enumerate(value) if isinstance(value, list) else value.items():
            if shape.kind == "object" and step not in shape.keys:
                yield f"the schema has no field {dotted((*path, step))}"
            else:
                yield from _faults(_below(shape, step), below, (*path, step))


def _below(shape: Shape, step: Any) -> Shape:
    if shape.item is None:
        return shape.keys[step]
    return shape.item.keys[VALUE] if shape.kind == "mapping" else shape.item


def _paired(shape: Shape, found: Any, wanted: Any, path: Path) -> Iterator[tuple[Path, Shape, Any]]:
    """Each leaf that was found, with what it should be. An item goes with the one most like it."""
    if shape.is_leaf:
        yield path, shape, wanted
    elif shape.kind == "list":
        left = list(wanted or ()) if wanted is not _NO_ITEM else []
        for at, item in enumerate(found):
            scores = [_likeness(_below(shape, at), item, one) for one in left]
            own = left.pop(scores.index(max(scores))) if any(scores) else _NO_ITEM
            yield from _paired(_below(shape, at), item, own, (*path, at))
    else:
        for key in shape.keys or found:
            own = wanted if wanted is _NO_ITEM else (wanted or {}).get(key)
            below = _below(shape, key)
            yield from _paired(below, (found or {}).get(key) or _empty(below), own, (*path, key))


def _empty(shape: Shape) -> Any:
    return () if shape.item else None


def _likeness(shape: Shape, found: Any, wanted: Any) -> int:
    if found is None or wanted is None:
        return 0
    if shape.kind == "object":
        return sum(_likeness(one, found[k], wanted.get(k)) for k, one in shape.keys.items())
    return int(_is_right(shape, found, wanted)) if shape.is_leaf else 0


def _is_right(shape: Shape, found: Any, wanted: Any) -> bool:
    if wanted is _NO_ITEM:
        return False
    return bool(comparable(shape.typed(found)) == comparable(shape.typed(wanted)))
