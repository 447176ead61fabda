"""LangChain's decision model interface."""

import json
from dataclasses import asdict
from typing import Any

from langchain_core import decisions as lc
from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.chunks import usage_metadata
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_state
from pickcite import InputError, UnsupportedError, adapters
from pickcite.adapters import EngineFields
from pickcite.decisions import Answer, Question, Reader, ReadStrategy
from pickcite.engines import Scheduling, Usage

_QUESTION: TypeAdapter[lc.Question] = TypeAdapter(lc.Question)


class Diagnostics(BaseModel):
    label_mass: float
    """How much of the model's probability went to any of the labels."""
    argmax_is_label: bool
    """Whether the model's likeliest first token starts a label."""
    confidence: float
    """The top probability times the label mass. Given here for yes/no questions too."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int | None
    """None, like `cache_write_tokens`, where a server does not report it."""
    cache_write_tokens: int | None
    unseen: float = 0.0
    """The share of the probabilities that a server did not show, and that is spread evenly."""


class DecisionResponse(lc.ClassifierResponse):
    diagnostics: dict[str, Diagnostics]
    """By question."""


class PickciteDecisions(ConcurrentBatch, lc.BaseDecisionModel, EngineFields):
    """Answers `Noul`, `Choice` and `Score` questions from next-token probabilities."""

    model_config = ConfigDict(extra="forbid")

    model: str = ""
    strategy: str | ReadStrategy = "names"
    """`names`, `names_raw`, vLLM's `letters`, or a `ReadStrategy` of your own."""
    instructions: str | None = None
    """A system message for every read."""
    state_first: bool | None = None
    """Whether the state precedes the question. None puts first what is likeliest to repeat."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """For the chat template. Thinking must stay off."""
    lora: str | None = None
    """The folder or hub name of a LoRA adapter. The engine needs `enable_lora=True`."""
    priority: int = 0
    """Lower runs first."""

    @classmethod
    def is_lc_serializable(cls) -> bool:
        return True

    @property
    def _provider(self) -> str:
        return "pickcite"

    def _classify(self, state: lc.State, questions: dict[str, lc.Question]) -> DecisionResponse:
        return adapters.run(self._aclassify(state, questions))

    async def _aclassify(
        self, state: lc.State, questions: dict[str, lc.Question]
    ) -> DecisionResponse:
        asked = {name: _validated(name, question) for name, question in questions.items()}
        converted = [_question(name, question) for name, question in asked.items()]
        reader = Reader(
            await self._source.aget(),
            self.strategy,
            [{"role": "system", "content": self.instructions}] if self.instructions else [],
            self.chat_template_kwargs,
            Scheduling(self.lora, self.priority),
        )
        with langchain_errors():
            found = await reader.ask(to_state(state), converted, state_first=self.state_first)
        answers = dict(zip(asked, found, strict=True))
        return DecisionResponse(
            model=self.model,
            answers={name: _answer(asked[name], answer) for name, answer in answers.items()},
            diagnostics={name: _diagnostics(answer) for name, answer in answers.items()},
            usage=usage_metadata(sum((answer.usage for answer in found), Usage())),
        )


def _validated(name: str, question: object) -> lc.Question:
    try:
        return _QUESTION.validate_python(question)
    except ValidationError as error:
        raise InputError(f"Question {name!r} is not a Noul, Choice or Score: {error}") from None


def _question(name: str, question: lc.Question) -> Question:
    instructions = _text(question.instructions)
    match question:
        case lc.Noul(criteria=None):
            return Question.yes_no(instructions)
        case lc.Noul(criteria=lc.NoulCriteria(true=true, false=false)):
            return Question.yes_no(instructions, _text(true), _text(false))
        case lc.Choice(criteria=options):
            return Question.choice(instructions, {k: _text(v) for k, v in options.items()})
        case lc.Score(criteria=levels):
            return Question.score(instructions, [_text(level) for level in levels])
    raise UnsupportedError(
        f"Question {name!r} is a Box. Its answer is coordinates, which are not one of a fixed set "
        "of labels, so it cannot be read from next-token probabilities."
    )


def _text(value: JsonValue) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _answer(question: lc.Question, answer: Answer) -> lc.Answer:
    found = answer.probabilities
    if isinstance(question, lc.Noul):
        return lc.NoulAnswer(type="noul", noul=found["yes"])
    if isinstance(question, lc.Score):
        return lc.ScoreAnswer(
            type="score",
            score=answer.expected_level,
            legend=dict(enumerate(question.criteria)),
            probabilities=dict(enumerate(found.values())),
            confidence=answer.confidence,
        )
    return lc.ChoiceAnswer(
        type="choice", choice=answer.choice, probabilities=found, confidence=answer.confidence
    )


def _diagnostics(answer: Answer) -> Diagnostics:
    return Diagnostics(
        label_mass=answer.label_mass,
        argmax_is_label=answer.top_token_is_label,
        confidence=answer.confidence,
        unseen=answer.unseen,
        **asdict(answer.usage),
    )
