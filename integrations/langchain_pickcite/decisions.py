"""LangChain's decision model interface."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from langchain_core import decisions as lc
from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.chunks import usage_metadata
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_state
from pickcite import InputError, UnsupportedError, adapters
from pickcite.adapters import EngineFields, name_of
from pickcite.decisions import (
    Answer,
    Classification,
    Classifier,
    Explanation,
    Question,
    Reader,
    ReadStrategy,
)
from pickcite.engines import Scheduling, Usage

_QUESTION: TypeAdapter[lc.Question] = TypeAdapter(lc.Question)
_YES_AND_NO = (("yes", "no"), ("true", "false"), ("1", "0"))


class Diagnostics(BaseModel):
    label_mass: float
    """How much of the model's probability went to any of the labels. 1 if it was not read."""
    argmax_is_label: bool
    """Whether the model's likeliest first token starts a label."""
    confidence: float
    """The top probability times the label mass, or a classifier's. Also for yes/no questions."""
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
    classifications: dict[str, Classification] = Field(default_factory=dict)
    """Of the questions that a classifier answered. Only these show that it abstains."""


class PickciteDecisions(ConcurrentBatch, lc.BaseDecisionModel, EngineFields):
    """Answers `Noul`, `Choice` and `Score` questions from next-token probabilities."""

    model_config = ConfigDict(extra="forbid")

    model: str = ""
    classifiers: SkipJsonSchema[dict[str, Classifier]] = Field(default_factory=dict, exclude=True)
    """By the name of the question that each answers, with its own instructions and engine."""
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
        classifiers = {name: self.classifiers[name] for name in questions.keys() & self.classifiers}
        classifiers |= {name: q for name, q in questions.items() if isinstance(q, Classifier)}
        asked = {name: _validated(name, question) for name, question in questions.items()}
        converted = {name: _question(name, question) for name, question in asked.items()}
        labels = {name: _labels(name, converted[name], one) for name, one in classifiers.items()}
        plain = {name: question for name, question in converted.items() if name not in classifiers}
        with langchain_errors():
            shared = to_state(state)
            explained = await _explained(shared, classifiers)
            found = await self._read(shared, plain) if plain or not classifiers else {}
        found |= {name: _as_read(one, labels[name]) for name, one in explained.items()}
        results = {name: one.result for name, one in explained.items()}
        confidence = {name: (results.get(name) or found[name]).confidence for name in asked}
        return DecisionResponse(
            model=self.model,
            answers={name: _answer(asked[name], found[name], confidence[name]) for name in asked},
            diagnostics={name: _diagnostics(found[name], confidence[name]) for name in asked},
            classifications=results,
            usage=usage_metadata(sum((answer.usage for answer in found.values()), Usage())),
        )

    async def _read(self, state: object, questions: Mapping[str, Question]) -> dict[str, Answer]:
        reader = Reader(
            await self._source.aget(),
            self.strategy,
            [{"role": "system", "content": self.instructions}] if self.instructions else [],
            self.chat_template_kwargs,
            Scheduling(self.lora, self.priority),
        )
        found = await reader.ask(state, [*questions.values()], state_first=self.state_first)
        return dict(zip(questions, found, strict=True))


async def _explained(
    state: object, classifiers: Mapping[str, Classifier]
) -> dict[str, Explanation]:
    found = await adapters.gather(one.aexplain(state) for one in classifiers.values())
    return dict(zip(classifiers, found, strict=True))


def _labels(name: str, question: Question, classifier: Classifier) -> dict[str, Any]:
    """For each option of the question, the classifier's label that stands for it."""
    known = {name_of(label).casefold(): label for label in classifier.labels}
    options = [option.name for option in question.options]
    spellings: list[Any] = [options]
    if question.kind == "choice":
        known = {name_of(label): label for label in classifier.labels}
    elif question.kind == "yes_no":
        spellings = [*_YES_AND_NO]
    else:
        spellings.append([str(level.description).casefold() for level in question.options])
    for spelling in spellings:
        if sorted(spelling) == sorted(known):
            return {option: known[word] for option, word in zip(options, spelling, strict=True)}
    wanted = " or ".join(str(list(spelling)) for spelling in spellings)
    raise InputError(
        f"Question {name!r} needs a classifier with the labels {wanted:.300}; "
        f"got {[*known]!s:.300}."
    )


def _as_read(explained: Explanation, labels: Mapping[str, Any]) -> Answer:
    found = {option: explained.result.probabilities[label] for option, label in labels.items()}
    read = explained.answer or Answer({}, 1.0, True, Usage())
    return replace(read, probabilities=found, usage=explained.usage)


def _validated(name: str, question: object) -> lc.Question:
    if isinstance(question, Classifier):
        return lc.Choice(instructions="", criteria=dict.fromkeys(map(name_of, question.labels)))
    try:
        return _QUESTION.validate_python(question)
    except ValidationError as error:
        raise InputError(
            f"Question {name!r} is not a Noul, Choice, Score or Classifier: {error}"
        ) from None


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


def _answer(question: lc.Question, answer: Answer, confidence: float) -> lc.Answer:
    found = answer.probabilities
    if isinstance(question, lc.Noul):
        return lc.NoulAnswer(type="noul", noul=found["yes"])
    if isinstance(question, lc.Score):
        return lc.ScoreAnswer(
            type="score",
            score=answer.expected_level,
            legend=dict(enumerate(question.criteria)),
            probabilities=dict(enumerate(found.values())),
            confidence=confidence,
        )
    return lc.ChoiceAnswer(
        type="choice", choice=answer.choice, probabilities=found, confidence=confidence
    )


def _diagnostics(answer: Answer, confidence: float) -> Diagnostics:
    return Diagnostics(
        label_mass=answer.label_mass,
        argmax_is_label=answer.top_token_is_label,
        confidence=confidence,
        unseen=answer.unseen,
        **asdict(answer.usage),
    )
