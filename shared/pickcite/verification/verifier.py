"""What the two verifiers share: checking claims, being fitted to labelled ones, being saved."""

import asyncio
import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict
from tqdm import tqdm

from pickcite import concurrency, saving
from pickcite.decisions.classifier.budget import CONFIDENCE_LEVEL
from pickcite.errors import InputError
from pickcite.text.embeddings import Embedder
from pickcite.verification import labelled
from pickcite.verification.calibration import Calibration, MarkerPromise, restored
from pickcite.verification.corpus import Corpus
from pickcite.verification.examples import calibration_of
from pickcite.verification.judging import Trial
from pickcite.verification.labelled import Example, Labelled
from pickcite.verification.protocol import Claim, Finding, Judge, Role
from pickcite.verification.source import Source

FORMAT, VERSION = "pickcite.verifier", 1

Stored: TypeAlias = Mapping[str, Any] | Sequence[float]
T = TypeVar("T")

_AT_ONCE = 32


class Saved(BaseModel):
    model_config = ConfigDict(extra="forbid")

    engine: str | None
    entailment: dict[str, Any] | None
    """The arguments that make its entailment model."""
    has_embeddings: bool
    calibration: Calibration

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls.model_validate(saving.read(path, FORMAT, VERSION)[1])

    def check_embeddings(self, path: str | os.PathLike[str], embeddings: Any) -> None:
        if self.has_embeddings != (embeddings is not None):
            needs = (
                "with embeddings: pass the same" if self.has_embeddings else "without embeddings"
            )
            raise InputError(f"{path} was fitted {needs}.")


class JudgingVerifier(ABC):
    def __init__(self, role: Role, embeddings: Any, calibration: Stored | None) -> None:
        self._own = None if calibration is None else restored(calibration, role)
        self._embed = Embedder.of(embeddings)
        self._latest: Corpus | None = None
        self.report = ""
        """What the last fit found, in words."""

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy the objects that hold a verifier. There is one set of weights.
        return self

    @property
    def calibration(self) -> dict[str, Any]:
        """As JSON data, which `calibration=` takes back."""

        async def current() -> Calibration:
            return await self._calibration(await self._judges())

        return concurrency.run(current()).model_dump(mode="json")

    @property
    def promised(self) -> float:
        """The support that a marker needs for the promise of `max_error` to hold."""
        if self._own is None or self._own.promise is None:
            return 0.0
        return math.inf if (least := self._own.promise.threshold) is None else least

    async def averify(
        self, claims: Sequence[Claim], sources: Mapping[int, Source]
    ) -> list[Finding]:
        corpus, judges = await asyncio.to_thread(self._corpus, sources), await self._judges()
        calibration = await self._calibration(judges)

        async def finding(claim: Claim) -> Finding:
            trial = await asyncio.to_thread(Trial, corpus, claim, judges, calibration)
            found = await trial.finding()
            is_short = found.verdict == "supported" and (found.support or 0) < self.promised
            return replace(found, verdict="partly_supported") if is_short else found

        return await concurrency.gather(map(finding, claims))

    def verify(self, claims: Sequence[Claim], sources: Mapping[int, Source]) -> list[Finding]:
        return concurrency.run(self.averify(claims, sources))

    async def afit(
        self,
        examples: Iterable[Example],
        *,
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
    ) -> Self:
        """Calibrate `support` on claims, each with its sources and whether they support it.

        Args:
            examples: `(claim, sources, is_supported)`, ten or more.
            max_error: Give markers only where at most this share of them is on a false claim.
            confidence_level: The probability with which that promise holds.
        """
        taught, held = labelled.divided(examples, max_error, confidence_level)
        judges = await self._judges()
        usual = await calibration_of(judges)
        with tqdm(total=len(taught) + len(held), desc="fit", unit="claim", disable=None) as bar:

            async def tried(
                rows: list[Labelled], calibration: Calibration, how: Callable[[Trial], Awaitable[T]]
            ) -> list[T]:
                async def one(row: Labelled) -> T:
                    corpus = await asyncio.to_thread(self._corpus, row.sources)
                    found = await how(Trial(corpus, row.claim, judges, calibration))
                    bar.update()
                    return found

                batches = (rows[at : at + _AT_ONCE] for at in range(0, len(rows), _AT_ONCE))
                return [x for batch in batches for x in await concurrency.gather(map(one, batch))]

            reads = await tried(taught, usual, Trial.reads)
            truth = [row.is_supported for row in taught]
            own = usual.refitted("supports", [*zip(reads, truth, strict=True)], near=True)
            findings = await tried(held, own, Trial.finding)
        self.report = f"Fitted on {len(taught)} claims."
        if max_error is not None:
            stated = [own.probability("supports", one) or 0.0 for one in reads]
            threshold, said = labelled.promise(
                *(stated, truth),
                *([one.support or 0.0 for one in findings], [row.is_supported for row in held]),
                *(max_error, confidence_level),
            )
            promise = MarkerPromise(
                max_error=max_error, confidence_level=confidence_level, threshold=threshold
            )
            own, self.report = own.model_copy(update={"promise": promise}), f"{self.report} {said}"
            if threshold is None:
                warnings.warn(said, stacklevel=2)
        self._own = own
        return self

    def fit(
        self,
        examples: Iterable[Example],
        *,
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
    ) -> Self:
        """The sync form of `afit`."""
        fitting = self.afit(examples, max_error=max_error, confidence_level=confidence_level)
        return concurrency.run(fitting)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file names its models and holds its calibration, but none of the examples."""
        judges = {judge.role: judge for judge in concurrency.run(self._judges())}
        engine, entailment = judges.get("engine"), judges.get("entailment")
        saved = Saved(
            engine=engine and engine.model + engine.variant,
            entailment=entailment and getattr(entailment, "arguments", None),
            has_embeddings=self._embed is not None,
            calibration=Calibration.model_validate(self.calibration),
        )
        saving.write(path, FORMAT, VERSION, saved.model_dump(mode="json"))

    @abstractmethod
    async def _judges(self) -> Sequence[Judge]:
        """In the order in which they are asked."""

    async def _calibration(self, judges: Sequence[Judge]) -> Calibration:
        own = self._own
        if own and len(own.scales) > 1:
            return own
        usual = await calibration_of(judges)
        # Three stored numbers are one scale, for support.
        return own.model_copy(update={"scales": usual.scales | own.scales}) if own else usual

    def _corpus(self, sources: Mapping[int, Source]) -> Corpus:
        """A stream is verified sentence by sentence, against the same sources."""
        corpus = self._latest
        if corpus is None or corpus.sources != sources:
            corpus = self._latest = Corpus(sources, self._embed)
        return corpus
