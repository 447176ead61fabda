"""A schema's fields from documents, each with its evidence."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

from langchain_core.runnables import RunnableLambda

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.documents import Citable, to_sources
from langchain_pickcite.errors import langchain_errors
from pickcite import Engine, InputError, Source, adapters
from pickcite.adapters import EngineSource
from pickcite.extraction import Extraction, SchemaExtractor

Documents: TypeAlias = Citable | Sequence[Citable]


class Extractor(ConcurrentBatch, RunnableLambda[Documents, Extraction]):
    """Takes a Document, a text or a list of them, and gives one `Extraction` from them all.

    It takes `engine=` or `model=`, and the options of `pickcite.SchemaExtractor`.
    """

    def __init__(
        self,
        schema: Any,
        *,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        own = SchemaExtractor(EngineSource(engine, model, engine_kwargs), schema, **options)
        self._extractor = own

        async def aextract(documents: Documents) -> Extraction:
            with langchain_errors():
                return await own.aextract(_sources(documents))

        super().__init__(lambda given: adapters.run(aextract(given)), aextract, "Extractor")

    @property
    def calibration(self) -> dict[str, Any]:
        return self._extractor.calibration

    @property
    def report(self) -> str:
        """What the last fit found, in words."""
        return self._extractor.report

    async def afit(self, examples: Iterable[tuple[Documents, Any]], **promise: Any) -> Self:
        """As `SchemaExtractor.afit`, on `(documents, expected value)`."""
        await self._extractor.afit(map(_example, examples), **promise)
        return self

    def fit(self, examples: Iterable[tuple[Documents, Any]], **promise: Any) -> Self:
        return adapters.run(self.afit(examples, **promise))

    def save(self, path: str | os.PathLike[str]) -> None:
        """The calibration, for `calibration=`."""
        self._extractor.save(path)


def _sources(documents: Documents) -> list[Source]:
    return to_sources([documents] if isinstance(documents, Citable) else documents)


def _example(example: tuple[Documents, Any]) -> tuple[list[Source], Any]:
    if not isinstance(example, tuple | list) or len(example) != 2:
        raise InputError(f"An example is (documents, expected value); got {example!r:.100}.")
    return _sources(example[0]), example[1]
