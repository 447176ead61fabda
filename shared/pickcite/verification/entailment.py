"""A verifier that is a Hugging Face entailment or fact-checking model."""

import asyncio
import math
import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import regex

from pickcite.engines import Usage
from pickcite.errors import EngineError, UnsupportedError, missing_extra
from pickcite.verification.judging import CALIBRATION, Case, JudgingVerifier
from pickcite.verification.protocol import Verdict

_SUPPORTING = ("entailment", "entailed", "supports", "supported", "consistent", "factual")
_CONTRADICTING = ("contradiction", "refutes", "refuted")
_CLAUSE_END = regex.compile(r"[,;，；]| (?:and|but|while|which) ")
_FLOOR = 1e-6


class EntailmentVerifier(JudgingVerifier):
    """Judges with a sequence classifier of evidence and claim, such as `facebook/bart-large-mnli`.

    `label` names the model's label for support, where that is not plain from its config.
    `options` go to `transformers.pipeline`, such as `device`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        label: str | None = None,
        embeddings: Any = None,
        calibration: Sequence[float] = CALIBRATION,
        **options: Any,
    ) -> None:
        if find_spec("torch") is None:
            raise missing_extra("entailment", "EntailmentVerifier")
        super().__init__(embeddings, calibration)
        from transformers import pipeline

        self.model = os.fspath(model)
        try:
            self._classify: Any = pipeline("text-classification", self.model, **options)
        except (OSError, ValueError) as error:
            raise EngineError(f"The verifier {self.model} could not be loaded: {error}") from error
        labels = list((self._classify.model.config.id2label or {}).values())
        named = [
            one for one in labels if one == label or (not label and one.lower() in _SUPPORTING)
        ]
        if not named:
            raise UnsupportedError(
                f"Which of {self.model}'s labels means support? Pass one of {labels} as label=."
            )
        self._label = named[0]
        self._running = threading.Lock()
        self._scores = lru_cache(maxsize=256)(self._run)

    def __repr__(self) -> str:
        return f"EntailmentVerifier({self.model!r}, calibration={self.calibration})"

    def __deepcopy__(self, memo: object) -> "EntailmentVerifier":
        # Frameworks copy the objects that hold a verifier. There is one set of weights.
        return self

    async def _judge(self, case: Case) -> tuple[float | None, Usage]:
        found = (await self._read(case, case.claim))[self._label]
        return math.log(max(found, _FLOOR) / max(1 - found, _FLOOR)), Usage()

    async def _diagnose(self, case: Case) -> tuple[Verdict, Usage]:
        found = await self._read(case, case.claim)
        if max(found, key=found.__getitem__).lower() in _CONTRADICTING:
            return "contradicted", Usage()
        clauses = [one for one in _CLAUSE_END.split(case.claim) if len(one.split()) > 2]
        for clause in clauses if len(clauses) > 1 else ():
            if (await self._read(case, clause))[self._label] > 0.5:
                return "partly_supported", Usage()
        return "not_found", Usage()

    async def _read(self, case: Case, claim: str) -> dict[str, float]:
        # The context says what an "It" is. A pair has no place for it but the premise.
        return await asyncio.to_thread(
            self._scores, f"{case.evidence} {case.context}".strip(), claim
        )

    def _run(self, premise: str, claim: str) -> dict[str, float]:
        with self._running:
            found = self._classify(
                {"text": premise, "text_pair": claim}, top_k=None, truncation=True
            )
        return {one["label"]: one["score"] for one in found}
