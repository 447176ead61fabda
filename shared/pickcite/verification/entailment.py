"""A Hugging Face entailment or fact-checking model, as a judge and as a verifier of its own."""

import asyncio
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import regex

from pickcite.engines import Usage
from pickcite.errors import EngineError, InputError, UnsupportedError, missing_extra
from pickcite.text.languages import is_foreign
from pickcite.verification.deberta import project_positions_once
from pickcite.verification.protocol import Ask, Case, Judge, Role
from pickcite.verification.verifier import JudgingVerifier, Saved, Stored

DEFAULT = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"

_SUPPORTING = ("entailment", "entailed", "supports", "supported", "consistent", "factual")
_CONTRADICTING = ("contradiction", "refutes", "refuted")
# By a part of the model's name: the one string that it was trained on. Class 1 is support.
_TEMPLATES = {
    "minicheck": "{evidence}{eos}{claim}",
    "factcg": "{evidence}\n\nChoose your answer: based on the paragraph above can we conclude that "
    '"{claim}"?\n\nOPTIONS:\n- Yes\n- No\nI think the answer is ',
}
_FIELD = regex.compile(r"\{(evidence|claim|eos)\}")

_loading = threading.Lock()


class EntailmentJudge:
    role: Role = "entailment"

    def __init__(
        self,
        model: str,
        label: str | None = None,
        template: str | None = None,
        languages: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        if find_spec("torch") is None:
            raise missing_extra("entailment", "An entailment model")
        if template is not None and not {"evidence", "claim"} <= set(_FIELD.findall(template)):
            raise InputError(
                f"template must hold {{evidence}} and {{claim}}; got {template!r:.99}."
            )
        self.model, self.owner = model, self
        self.variant = "".join(f" with {one!r}" for one in (label, template) if one)
        self.arguments = {"model": model, "label": label, "template": template}
        known = (form for name, form in _TEMPLATES.items() if name in Path(model).name.lower())
        self._template = template or next(known, None)
        self._classify = _pipeline(model, options)
        self._languages = (
            *([languages] if isinstance(languages, str) else languages or _on_card(model)),
        )
        self.arguments["languages"] = self._languages  # type: ignore[assignment]
        config, tokenizer = self._classify.model.config, self._classify.tokenizer
        self._labels = [name for _, name in sorted(config.id2label.items())]
        self._supporting = self._label_of_support(label)
        self._limit = min(
            tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512)
        )
        self._running = threading.Lock()
        self._logits = lru_cache(maxsize=256)(self._run)

    async def read(self, ask: Ask, case: Case) -> tuple[float | None, Usage]:
        return None if ask == "states" else await asyncio.to_thread(self._read, ask, case), Usage()

    def _read(self, ask: Ask, case: Case) -> float | None:
        if any(is_foreign(text, self._languages) for text in (case.statement, case.evidence)):
            return None
        opposed = (label for label in self._labels if label.lower() in _CONTRADICTING)
        label = self._supporting if ask == "supports" else next(opposed, None)
        logits = self._logits(case.evidence, case.statement) if label else {}
        return _log_odds(logits, label) if label and logits else None

    def _run(self, evidence: str, claim: str) -> dict[str, float]:
        """Nothing for a pair that is too long, as what is cut off may be the "not"."""
        given = {"text": evidence, "text_pair": claim}
        with self._running:
            tokenizer = self._classify.tokenizer
            if self._template:
                fields = {"evidence": evidence, "claim": claim, "eos": tokenizer.eos_token}
                given = {"text": _FIELD.sub(lambda field: fields[field[1]], self._template)}
            if len(tokenizer(**given, verbose=False)["input_ids"]) > self._limit:
                return {}
            found = self._classify(given, top_k=None, function_to_apply="none")
        return {one["label"]: one["score"] for one in found}

    def _label_of_support(self, label: str | None) -> str:
        if label is None and self._template and len(self._labels) == 2:
            return str(self._labels[1])
        for one in self._labels:
            if one == label or (not label and one.lower() in _SUPPORTING):
                return str(one)
        raise UnsupportedError(
            f"Which of {self.model}'s labels means support? Pass one of {self._labels} as label=."
        )


class EntailmentVerifier(JudgingVerifier):
    """Judges with a sequence classifier alone, so that checking needs no engine.

    Args:
        model: A model of entailment, or a checker such as MiniCheck or FactCG.
        label: The model's label for support, where that is not plain from its config.
        template: For a model that reads one string: that string, with `{evidence}`, `{claim}` and
            perhaps `{eos}`. MiniCheck's and FactCG's are known.
        languages: The codes of those that it knows. By default those on its card, or English.
        embeddings: With these, evidence is found by its meaning as well as by its words.
        calibration: That of a fitted verifier.
        options: For `transformers.pipeline`, such as `device`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT,
        *,
        label: str | None = None,
        template: str | None = None,
        languages: Sequence[str] | None = None,
        embeddings: Any = None,
        calibration: Stored | None = None,
        **options: Any,
    ) -> None:
        super().__init__("entailment", embeddings, calibration)
        self.model = os.fspath(model)
        self.judge = EntailmentJudge(self.model, label, template, languages, **options)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, embeddings: Any = None, **options: Any) -> Self:
        """What `save` wrote."""
        saved = Saved.read(path)
        saved.check_embeddings(path, embeddings)
        if saved.engine or not saved.entailment:
            raise InputError(f"{path} needs {saved.engine}. Open it with EngineVerifier.load.")
        stored = saved.calibration.model_dump()
        return cls(**saved.entailment, embeddings=embeddings, calibration=stored, **options)

    def __repr__(self) -> str:
        return f"EntailmentVerifier({self.model!r})"

    async def _judges(self) -> Sequence[Judge]:
        return [self.judge]


def shared(
    model: str, label: str | None = None, template: str | None = None, languages: Sequence[str] = ()
) -> EntailmentJudge:
    """For beside an engine: loaded once in a process, on the CPU, as the engine fills a GPU."""
    with _loading:
        return _shared(model, label, template, tuple(languages))


def default() -> EntailmentJudge | None:
    """None without torch, and where the model cannot be had."""
    if find_spec("torch") is None:
        return None
    with _loading:
        return _default()


@cache
def _shared(
    model: str, label: str | None, template: str | None, languages: tuple[str, ...]
) -> EntailmentJudge:
    return EntailmentJudge(model, label, template, languages, device="cpu")


@cache
def _default() -> EntailmentJudge | None:
    try:
        return _shared(DEFAULT, None, None, ("en",))
    except EngineError as error:
        warnings.warn(
            f"{error}\nThe engine checks claims alone, which is slower and less accurate. Run "
            f"`hf download {DEFAULT}` with a connection, or choose that with "
            "verifier=EngineVerifier(engine, entailment=None) or --entailment none.",
            stacklevel=1,
        )
        return None


def _pipeline(model: str, options: dict[str, Any]) -> Any:
    from transformers import pipeline

    print(f"pickcite: loading {model} to check claims ...", file=sys.stderr, flush=True)
    # Weights that were saved at 16 bits are many times slower so on most CPUs.
    options = {"dtype": "float32", **options}
    try:
        classify = pipeline("text-classification", model, **options)
    except (OSError, ValueError) as error:
        raise EngineError(f"The verifier {model} could not be loaded: {error}") from error
    project_positions_once(classify.model)
    return classify


def _on_card(model: str) -> list[str]:
    from huggingface_hub import ModelCard

    with suppress(OSError, ValueError):
        card = ModelCard.load(Path(model, "README.md") if os.path.isdir(model) else model)
        if named := card.data.get("language"):
            return [named] if isinstance(named, str) else list(named)
    return ["en"]


def _log_odds(logits: dict[str, float], label: str) -> float:
    """A model with one output gives its log-odds itself."""
    others = [logit for name, logit in logits.items() if name != label]
    return logits[label] - float(np.logaddexp.reduce(others or [0.0]))
