"""The guesses of every part as one value: items matched, and each field settled."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain
from typing import Any

from pickcite.engines import Usage
from pickcite.engines.schemas import schema_error
from pickcite.extraction.guesses import Guess, Scales, Tree
from pickcite.extraction.normalising import as_json
from pickcite.extraction.parts import around, document_of, is_row, passage_of
from pickcite.extraction.records import ExtractedField, FieldCitation, FieldVerdict, Rival
from pickcite.extraction.results import Extraction
from pickcite.extraction.schema import KEY, VALUE, Path, Schema, Shape, dotted
from pickcite.text.terms import flowed
from pickcite.verification.calibration import ENOUGH
from pickcite.verification.corpus import Corpus


def comparable(value: Any) -> Any:
    return flowed(value).casefold().strip(".,;: ") if isinstance(value, str) else value


@dataclass
class Merger:
    corpus: Corpus
    scales: Scales
    fields: dict[Path, ExtractedField] = field(default_factory=dict)
    guesses: dict[Path, list[Guess]] = field(default_factory=dict)
    """What each field was settled from."""
    _vouched: set[int] = field(default_factory=set)
    """The `id` of each guess that stands beside a kept value of its item."""

    def extraction(self, schema: Schema, trees: Sequence[Tree], usage: Usage) -> Extraction:
        data = self._merged(schema.root, trees, ())
        fields = {dotted(path): one for path, one in self.fields.items()}
        error: str | None
        if missing := [path for path, one in fields.items() if one.verdict == "missing"]:
            value, error = None, f"Required, and not found in the sources: {', '.join(missing)}."
        else:
            value, faults = schema.validated(_without_unstated(schema.root, data))
            error = "; ".join(": ".join(filter(None, fault)) for fault in faults.items()) or None
            fields |= {k: replace(fields[k], verdict="invalid") for k in faults if k in fields}
        return Extraction(value, error, data, fields, self.corpus.sources, usage)

    def settled(self, shape: Shape, guesses: Sequence[Guess]) -> tuple[Any, ExtractedField]:
        """A leaf's JSON, and its field."""
        confidence, kept = self.scales.confidence, [*filter(self.scales.keeps, guesses)]
        needed = shape.is_required and not shape.is_nullable
        doubted = [one for one in guesses if needed and one.value is not None]
        if not (kept := kept or [one for one in doubted if id(one) in self._vouched]):
            sure = min(map(self.scales.absence, guesses))
            verdict: FieldVerdict = "not_stated" if self._is_sure(sure) else "doubtful"
            nearest = [self._rival(shape, [max(doubted, key=confidence)])] if doubted else []
            return None, ExtractedField(
                None, "missing" if needed else verdict, sure, (), (*nearest,)
            )
        if kept[0].basis == "written":
            kept = [_joined(kept)]
        alike: dict[Any, list[Guess]] = {}
        for guess in sorted(kept, key=confidence, reverse=True):
            alike.setdefault(self._key(shape, guess, alike), []).append(guess)
        (best, *_), *_ = alike.values()
        own, *rivals = (self._rival(shape, group) for group in alike.values())
        if best.is_flawed:
            verdict = "unsupported"
        elif _breaks_a_rule(shape, best.value):
            verdict = "invalid"
        elif any(rival.confidence >= ENOUGH for rival in rivals):
            verdict = "conflicting"
        else:
            verdict = "supported" if own.citations and self._is_sure(own.confidence) else "doubtful"
        found = ExtractedField(own.value, verdict, own.confidence, own.citations, (*rivals,))
        return best.value, found

    def reviewed(self, shape: Shape, given: Any, guesses: Sequence[Guess]) -> ExtractedField:
        """The field of a value that stays as it is, whatever the sources say."""
        if given is None:
            return self.settled(replace(shape, is_required=False), guesses)[1]
        best = max(guesses, key=lambda one: (one.value is not None, self.scales.confidence(one)))
        value = as_json(shape, Decimal(given)) if shape.kind == "number" else given
        value = best.value if shape.kind == "choice" else value
        is_same = best.basis == "written" or comparable(best.value) == comparable(value)
        if not (is_same and self.scales.keeps(best)):
            return ExtractedField(value, "unsupported", self.scales.confidence(best) * is_same)
        return replace(self.settled(shape, [best])[1], value=value)

    def _is_sure(self, confidence: float) -> bool:
        return self.scales.threshold is not None and confidence >= self.scales.threshold

    def _key(self, shape: Shape, guess: Guess, known: dict[Any, list[Guess]]) -> Any:
        """Two parts that copy more and less of the same words do not disagree."""
        for key, (other, *_) in known.items():
            if shape.kind == "text" and _overlap(guess, other):
                return key
        return comparable(shape.typed(guess.value))

    def _rival(self, shape: Shape, alike: Sequence[Guess]) -> Rival:
        best, confidence = alike[0], self.scales.confidence(alike[0])
        same = [one for one in alike if one is best or not _overlap(one, best)]
        citations = []
        for span in dict.fromkeys(chain(*(one.spans for one in same))):
            number, whole = span.source_number, around(self.corpus, span)
            source, evidence = self.corpus.sources[number], (whole.start, whole.end)
            claim, words = (0, len(str(best.value))), (span.start, span.end)
            citations.append(FieldCitation(number, source, *claim, *evidence, confidence, *words))
        return Rival(shape.typed(best.value), confidence, (*citations,))

    def _merged(self, shape: Shape, trees: Sequence[Any], path: Path) -> Any:
        if shape.kind == "object":
            return self._object(shape, trees, path)
        if not shape.item:
            value, self.fields[path] = self.settled(shape, trees)
            self.guesses[path] = list(trees)
            return value
        if shape.kind == "mapping":
            return self._mapping(shape.item, trees, path)
        self._vouched.update(chain(*map(self._beside_the_kept, chain(*trees))))
        items = enumerate(self._items(trees))
        return [self._merged(shape.item, alike, (*path, at)) for at, alike in items]

    def _object(self, shape: Shape, trees: Sequence[Any], path: Path) -> dict[str, Any] | None:
        """One that may be left out is, if nothing of it is stated."""
        is_absent = (shape.is_nullable or not shape.is_required) and not any(map(self._kept, trees))
        found = {
            key: self._merged(
                replace(one, is_required=False) if is_absent else one,
                [tree[key] for tree in trees],
                (*path, key),
            )
            for key, one in shape.keys.items()
        }
        return None if is_absent else found

    def _mapping(self, pair: Shape, lists: Sequence[Any], path: Path) -> dict[str, Any]:
        alike: dict[str, list[Any]] = {}
        for item in chain(*lists):
            if item[KEY].spans and self._kept(item):
                alike.setdefault(comparable(item[KEY].value), []).append(item)
        named = {items[0][KEY].value: [one[VALUE] for one in items] for items in alike.values()}
        return {k: self._merged(pair.keys[VALUE], own, (*path, k)) for k, own in named.items()}

    def _items(self, lists: Sequence[list[Tree]]) -> list[list[Tree]]:
        """Each item as the parts gave it. No part gives one twice."""
        found: list[list[Tree]] = []
        known: dict[tuple[Path, Any], list[tuple[int, dict[Path, Guess]]]] = {}
        for items in lists:
            used = set[int]()
            for item in filter(self._kept, items):
                own = self._kept(item)
                keys = [(path, comparable(guess.value)) for path, guess in own.items()]
                others = [one for key in keys for one in known.get(key, ()) if one[0] not in used]
                same = chain(
                    (at for at, other in others if _in_one_place(own, other)),
                    (at for at, other in others if self._says_again(own, other)),
                )
                if (at := next(same, len(found))) == len(found):
                    found.append([])
                found[at].append(item)
                used.add(at)
                for key in keys:
                    known.setdefault(key, []).append((at, own))
        return found

    def _says_again(self, one: dict[Path, Guess], other: dict[Path, Guess]) -> bool:
        """The same values elsewhere are the same item, unless both are rows of one document."""
        fewer, more = sorted((one, other), key=len)
        if any(
            k not in more or comparable(more[k].value) != comparable(v.value)
            for k, v in fewer.items()
        ):
            return False
        corpus = self.corpus
        spans = [span for key in fewer for span in (*one[key].spans, *other[key].spans)]
        passages = [passage_of(corpus, span) for span in spans]
        documents = {document_of(corpus, at) for at in passages}
        return len(documents) != 1 or not all(is_row(corpus, at) for at in passages)

    def _beside_the_kept(self, item: Tree) -> list[int]:
        def places(guess: Guess) -> set[int]:
            return {passage_of(self.corpus, span) for span in guess.spans}

        sure = set[int]().union(*map(places, self._kept(item).values()))
        return [id(guess) for _, guess in leaves(item) if sure & places(guess)]

    def _kept(self, tree: Tree) -> dict[Path, Guess]:
        return {path: guess for path, guess in leaves(tree) if self.scales.keeps(guess)}


def leaves(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Guess]]:
    if isinstance(tree, Guess):
        yield path, tree
        return
    steps: Any = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for step, below in steps:
        yield from leaves(below, (*path, step))


def _overlap(one: Guess, other: Guess) -> bool:
    return any(
        a.source_number == b.source_number and a.start < b.end and b.start < a.end
        for a in one.spans
        for b in other.spans
    )


def _in_one_place(one: dict[Path, Guess], other: dict[Path, Guess]) -> bool:
    shared = one.keys() & other.keys()
    return 2 * sum(_overlap(one[key], other[key]) for key in shared) > len(shared)


def _joined(texts: Sequence[Guess]) -> Guess:
    """Each part's free text is about that part."""
    return Guess(
        "written",
        " ".join(dict.fromkeys(one.value for one in texts)),
        min(one.reads for one in texts),
        (*chain(*(one.spans for one in texts)),),
        any(one.is_flawed for one in texts),
    )


def _breaks_a_rule(shape: Shape, value: Any) -> bool:
    return schema_error(json.dumps(value), shape.schema) is not None


def _without_unstated(shape: Shape, value: Any) -> Any:
    """A key that cannot be None is left out, and so gets its default."""
    if value is None or shape.is_leaf:
        return value
    if shape.kind == "mapping" and shape.item:
        return {key: _without_unstated(shape.item.keys[VALUE], one) for key, one in value.items()}
    if shape.item:
        return [_without_unstated(shape.item, item) for item in value]
    return {
        key: _without_unstated(below, value[key])
        for key, below in shape.keys.items()
        if value[key] is not None or below.is_nullable
    }
