"""A schema's fields from sources, with evidence; and the fit of their confidence."""

import asyncio
import hashlib
import json
import os
import random
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeAlias

from pydantic import ValidationError
from tqdm import tqdm

from pickcite import concurrency, saving
from pickcite.citations import Source
from pickcite.citations.sources import numbered
from pickcite.decisions import Reader
from pickcite.decisions.classifier.budget import CONFIDENCE_LEVEL, Budget
from pickcite.engines import Engine, Scheduling, Usage
from pickcite.engines.loading import EngineSource
from pickcite.errors import ContextOverflowError, InputError, PickciteError
from pickcite.extraction import drafts, fitting, writing
from pickcite.extraction.admission import admitted
from pickcite.extraction.fitting import LabelledDocument
from pickcite.extraction.guesses import Guess, Scales, Tree, shipped_scales
from pickcite.extraction.merging import Merger
from pickcite.extraction.parts import Part, parts_of
from pickcite.extraction.reading import PartReader
from pickcite.extraction.records import ExtractedField
from pickcite.extraction.results import Extraction
from pickcite.extraction.schema import KEY, Path, Schema, Shape, dotted
from pickcite.prompts.limits import check_input
from pickcite.text.passages import PART_TOKENS
from pickcite.verification import EngineVerifier, Verifier
from pickcite.verification.corpus import Corpus

FORMAT, VERSION = "pickcite.extractor", 1

Sources: TypeAlias = Sequence[Source | str] | Source | str


class SchemaExtractor:
    """Extracts one schema's fields from any number of documents.

    Args:
        engine: From `pickcite.load` or `pickcite.connect`.
        schema: A Pydantic class, a dataclass, a TypedDict or a JSON schema.
        instructions: What the model should know besides the fields' descriptions.
        verifier: What checks free text. None is `EngineVerifier` with this engine.
        calibration: That of a fitted extractor, or the file that its `save` wrote.
        lora: The folder or hub name of a LoRA adapter.
        priority: Lower runs first.
        chat_template_kwargs: For the chat template. Thinking must stay off.
    """

    def __init__(
        self,
        engine: Engine | EngineSource,
        schema: Any,
        *,
        instructions: str | None = None,
        verifier: Verifier | None = None,
        calibration: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        lora: str | None = None,
        priority: int = 0,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(instructions, str | None):
            raise InputError(f"instructions must be text; got {instructions!r:.100}.")
        check_input(instructions, "The instructions")
        self.source = engine if isinstance(engine, EngineSource) else EngineSource(engine)
        self.schema = Schema(schema)
        self._listing = drafts.listing(self.schema.root, instructions or "")
        self._verifier, self._scheduling = verifier, Scheduling(lora, priority)
        self._template = dict(chat_template_kwargs or {})
        usual = shipped_scales(self.source.model)
        self._scales = usual if calibration is None else self._restored(calibration)
        self.report = ""
        """What the last fit found, in words."""

    @property
    def calibration(self) -> dict[str, Any]:
        """As JSON data, which `calibration=` takes back."""
        return self._scales.model_dump(mode="json")

    async def aextract(self, sources: Sources) -> Extraction:
        """One value from all the sources together."""
        job = await self._job(sources)
        trees, merger = await job.trees(), Merger(job.corpus, self._scales)
        return await asyncio.to_thread(merger.extraction, self.schema, trees, job.usage)

    def extract(self, sources: Sources) -> Extraction:
        return concurrency.run(self.aextract(sources))

    async def aextract_all(self, documents: Iterable[Sources]) -> list[Extraction | PickciteError]:
        """A value for each document, as one batch. One that fails has its error in its place."""
        if isinstance(documents, str | Source):
            raise InputError("extract_all takes a list of documents, not one.")
        return await concurrency.each(map(self.aextract, documents))

    def extract_all(self, documents: Iterable[Sources]) -> list[Extraction | PickciteError]:
        return concurrency.run(self.aextract_all(documents))

    async def acheck(self, value: str, sources: Sources) -> tuple[dict[str, ExtractedField], Usage]:
        """The fields of JSON that was written elsewhere, and that fits the schema. None changes."""
        root, job = self.schema.root, await self._job(sources)
        draft = drafts.as_draft(root, drafts.loaded(value))
        found, merger = await job.reviews(draft), Merger(job.corpus, self._scales)
        fields = {}
        for slot in drafts.slots(root, draft):
            guesses = [one[slot.path] for one in found]
            if slot.value is not None and not any(one.spans for one in guesses):
                is_words = slot.shape.kind in ("text", "free")
                guesses = [await job.checked(slot.shape, str(slot.value))] if is_words else guesses
            if path := _path_in_json(root, draft, slot.path):
                fields[dotted(path)] = merger.reviewed(slot.shape, slot.value, guesses)
        return fields, job.usage

    async def afit(
        self,
        examples: Iterable[tuple[Sources, Any]],
        *,
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
    ) -> Self:
        """Calibrate `confidence` on documents whose values are known.

        Args:
            examples: `(sources, expected)`, four or more. A field that `expected` lacks is taken
                to be not stated.
            max_error: Pass only fields among which at most this share is wrong.
            confidence_level: The probability with which that promise holds.
        """
        Budget(max_error, confidence_level)
        documents = await self._labelled(examples)
        # Two weights need few documents, and the promise all that it can get.
        count = len(documents) if max_error is None else max(2, len(documents) // 4)

        def judged(some: Sequence[LabelledDocument], scales: Scales) -> list[Any]:
            return [row for one in some for row in one.judged(self.schema, scales)]

        usual = shipped_scales(self.source.model)
        own = usual.refitted(chain(*(rows for *_, rows in judged(documents[:count], usual))))
        threshold, self.report = own.threshold, f"Fitted on {count} documents."
        if max_error is not None:
            taught, held = (
                [(found, is_right) for found, is_right, _ in judged(some, own)]
                for some in (documents[:count], documents[count:])
            )
            threshold, said = fitting.promised(taught, held, max_error, confidence_level)
            self.report += f" {said}"
            if threshold is None:
                warnings.warn(said, stacklevel=2)
        self._scales = own.model_copy(update={"threshold": threshold, "fitted_on": self._digest})
        return self

    def fit(
        self,
        examples: Iterable[tuple[Sources, Any]],
        *,
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
    ) -> Self:
        """The sync form of `afit`."""
        started = self.afit(examples, max_error=max_error, confidence_level=confidence_level)
        return concurrency.run(started)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The calibration, for `calibration=`. The file holds none of the examples."""
        saving.write(path, FORMAT, VERSION, self.calibration)

    async def guesses(self, sources: Sources) -> tuple[Corpus, list[Tree]]:
        """The raw reads of each part, which any calibration can then settle."""
        job = await self._job(sources)
        return job.corpus, await job.trees()

    async def _labelled(self, examples: Iterable[tuple[Sources, Any]]) -> list[LabelledDocument]:
        rows = {}
        for number, example in enumerate(examples, 1):
            if not isinstance(example, tuple | list) or len(example) != 2:
                raise InputError(f"Example {number} must be (sources, expected value).")
            expected = fitting.expected_of(self.schema.root, example[1], number)
            # A copy would count twice towards the promise.
            rows[*(one.text for one in _numbered(example[0]).values())] = example[0], expected
        if len(rows) < fitting.MIN_DOCUMENTS:
            raise InputError(
                f"fit needs at least {fitting.MIN_DOCUMENTS} documents; got {len(rows)}, not "
                "counting copies."
            )
        with tqdm(total=len(rows), desc="fit", unit="document", disable=None) as bar:

            async def read(sources: Sources, expected: Mapping[str, Any]) -> LabelledDocument:
                corpus, trees = await self.guesses(sources)
                bar.update()
                return LabelledDocument(corpus, trees, expected)

            mixed = random.Random(0).sample([*rows.values()], len(rows))
            return await concurrency.gather(read(*row) for row in mixed)

    @property
    def _digest(self) -> str:
        depends_on = [self.source.model, self._scheduling.lora, self._listing]
        return hashlib.sha256(json.dumps(depends_on).encode()).hexdigest()[:16]

    def _restored(self, stored: Mapping[str, Any] | str | os.PathLike[str]) -> Scales:
        is_file = isinstance(stored, str | os.PathLike)
        try:
            scales = Scales.model_validate(
                saving.read(stored, FORMAT, VERSION)[1] if is_file else stored  # type: ignore[arg-type]
            )
        except ValidationError:
            raise InputError(
                f"calibration must be that of a fitted extractor; got {stored!r:.200}."
            ) from None
        if scales.fitted_on not in (None, self._digest):
            raise InputError(
                "This calibration was fitted with another model, other fields or other "
                "instructions. Fit again."
            )
        return scales

    async def _job(self, sources: Sources) -> "_Job":
        corpus = await asyncio.to_thread(lambda: Corpus(_numbered(sources)))
        engine = await self.source.aget()
        reader = Reader(engine, chat_template_kwargs=self._template, scheduling=self._scheduling)
        verifier = self._verifier or EngineVerifier(reader)
        return _Job(reader, verifier, self.schema.root, self._listing, corpus)


@dataclass
class _Job:
    """The engine's work on one call's sources."""

    reader: Reader
    verifier: Verifier
    root: Shape
    listing: str
    corpus: Corpus
    usage: Usage = Usage()

    async def trees(self) -> list[Tree]:
        parts = await asyncio.to_thread(self._parts)
        is_quiet = True if len(parts) == 1 else None
        with tqdm(
            desc="reading", total=len(parts), unit="part", disable=is_quiet, leave=False
        ) as bar:

            async def read(part: Part) -> list[Tree]:
                trees = await self._trees(part)
                bar.update()
                return trees

            return [*chain(*await concurrency.gather(map(read, parts)))]

    async def reviews(self, draft: dict[str, Any]) -> list[dict[Path, Guess]]:
        async def read(part: Part) -> dict[Path, Guess]:
            reader = PartReader(self.reader, self.root, self.listing, part)
            async with admitted(self.reader.engine, 2 * await asyncio.to_thread(reader.tokens)):
                found = await reader.guesses(self.root, draft)
            self.usage += reader.usage
            return found

        return await concurrency.gather(map(read, await asyncio.to_thread(self._parts)))

    async def checked(self, shape: Shape, text: str) -> Guess:
        guess, usage = await writing.checked(self.verifier, self.corpus.sources, shape, text)
        self.usage += usage
        return guess

    def _parts(self) -> list[Part]:
        engine = self.reader.engine
        engine.check_takes_ids("Extraction")
        vocabulary = engine.renderer.vocabulary

        def length(text: str) -> int:
            return len(vocabulary.encode(vocabulary.hide(text)))

        # The values, with their keys, can be longer than the text that they are taken from.
        room = min(PART_TOKENS, (engine.context_length - length(self.listing)) // 3)
        return [*parts_of(self.corpus, length, max(room, 1))]

    async def _trees(self, part: Part) -> list[Tree]:
        """A part whose values overflow the context is read in halves."""
        reader = PartReader(self.reader, self.root, self.listing, part)
        tokens = await asyncio.to_thread(reader.tokens)
        try:
            async with admitted(self.reader.engine, 2 * tokens):
                portions = drafts.portions(self.root)
                found = await concurrency.gather(self._portion(reader, one) for one in portions)
        except ContextOverflowError:
            if len(part.passages) == 1:
                raise
            return [*chain(*await concurrency.gather(map(self._trees, part.halves())))]
        finally:
            self.usage += reader.usage
        return [{key: tree for one in found for key, tree in one.items()}]

    async def _portion(self, reader: PartReader, portion: Shape) -> dict[str, Tree]:
        draft = await reader.draft(portion)
        guesses = await reader.guesses(portion, draft)

        async def tree(shape: Shape, value: Any, path: Path) -> Any:
            if shape.kind == "object":
                return {k: await tree(one, value[k], (*path, k)) for k, one in shape.keys.items()}
            if shape.item:
                return [await tree(shape.item, one, (*path, at)) for at, one in enumerate(value)]
            guess = guesses[path]
            is_written = guess.basis == "written" and guess.value
            return await self.checked(shape, guess.value) if is_written else guess

        return dict(await tree(portion, draft, ()))


async def aextract(engine: Engine, schema: Any, sources: Sources, **options: Any) -> Extraction:
    """A validated value and, for each leaf, its evidence, a confidence and a verdict.

    The `options` are those of `SchemaExtractor`.
    """
    return await SchemaExtractor(engine, schema, **options).aextract(sources)


def extract(engine: Engine, schema: Any, sources: Sources, **options: Any) -> Extraction:
    """The sync form of `aextract`."""
    return concurrency.run(aextract(engine, schema, sources, **options))


def _numbered(sources: Sources) -> dict[int, Source]:
    return numbered([sources] if isinstance(sources, str | Source) else sources)


def _path_in_json(shape: Shape, draft: Any, path: Path) -> Path:
    """With a mapping's key in place of its position. Empty for the key itself."""
    steps, found = iter(path), list[str | int]()
    for step in steps:
        draft = draft[step]
        if shape.kind == "mapping" and shape.item:
            if (half := str(next(steps))) == KEY:
                return ()
            found.append(draft[KEY])
            shape, draft = shape.item.keys[half], draft[half]
        else:
            found.append(step)
            shape = shape.item or shape.keys[str(step)]
    return (*found,)
