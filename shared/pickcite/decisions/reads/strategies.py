"""Read strategies: how a question is put to the model, and which reply stands for each option."""

import json
import string
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol, runtime_checkable

from pickcite.decisions.reads.questions import Option, Question
from pickcite.errors import InputError


@dataclass(frozen=True)
class Layout:
    content: str
    """The user's turn."""
    labels: dict[str, str]
    """By option name, how the reply goes on after `opening`. None is a prefix of another."""
    opening: str = ""
    """The start of the reply, written for the model."""
    single_tokens: bool = False
    """Whether each label must be one token."""
    weight: float = 1.0
    """The power that its probabilities are raised to. A negative one takes out a bias."""
    constant: bool = False
    """Whether it is the same for every state, so that it is read once and remembered."""
    paraphrases: dict[str, str] | None = None
    """Other replies for the options, which count towards a low label mass where they agree."""
    shared: int = 0
    """How many of the content's first characters are the same for every state."""
    optional: bool = False
    """Whether the caller can do with a reply that is none of the labels, by its label mass."""


@runtime_checkable
class ReadStrategy(Protocol):
    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        """The prompts to read, whose probabilities are multiplied. Diagnostics are the first's.

        An option that a later layout has no label for keeps its probability from the first.
        """


@dataclass(frozen=True)
class Letters:
    """vLLM's next-token read: the state, then the options under A-Z, yes/no or 0-9."""

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        alphabet, what = _ALPHABETS[question.kind]
        if len(question.options) > len(alphabet):
            raise InputError(
                f"The letter read takes at most {len(alphabet)} options in a {question.kind}; "
                f"got {len(question.options)}. Use strategy='names'."
            )
        labelled = dict(zip(question.options, alphabet, strict=False))
        lines = [f"Question: {question.instructions}"] if question.instructions else []
        for option, label in labelled.items():
            text = str(option) if question.kind == "choice" else option.description
            lines.append(f"{label}: {text}" if text else label)
        content = "\n".join([state, "", *lines, f"Answer with {what} only."])
        labels = {option.name: label for option, label in labelled.items()}
        return [Layout(content, labels, single_tokens=True)]


_ALPHABETS = {
    "choice": (tuple(string.ascii_uppercase), "the letter of one option"),
    "yes_no": (("yes", "no"), "yes or no"),
    "score": (tuple(string.digits), "the number of one level"),
}


@dataclass(frozen=True)
class Names:
    """Reads the options' own names, as the value in a JSON reply."""

    prior_weight: float = 1 / 3
    """How much of a choice's bias, read on inputs that say nothing, is taken out."""

    def layouts(self, state: str, question: Question, state_first: bool) -> list[Layout]:
        first, *priors = _names_form(question, state_first, self.prior_weight)
        return [_about(state, first, state_first), *priors]


_VAGUE_INPUTS = (
    "N/A",
    "something",
    "Can you help me with this?",
    "I have a question about it",
    "what about the other one",
    "please do that for me",
)


@lru_cache(maxsize=256)
def _names_form(question: Question, state_first: bool, prior_weight: float) -> list[Layout]:
    """The layouts of a question. The first still lacks its input."""
    layout = _names_task(question)
    catch_all = {option.name for option in question.options if option.catch_all}
    labels = {name: text for name, text in layout.labels.items() if name not in catch_all}
    if question.kind != "choice" or not prior_weight or len(labels) < 2:
        return [layout]
    # With the state first, each of these would cost the whole question again.
    vague = _VAGUE_INPUTS[:1] if state_first else _VAGUE_INPUTS
    prior = replace(layout, labels=labels, weight=-prior_weight / len(vague), constant=True)
    # Among few options, a model often copies an option's line from its start.
    copies = {o.name: f"{o.description} =>" for o in question.options if o.description}
    priors = (_about(text, prior, state_first) for text in vague)
    return [replace(layout, paraphrases=copies), *priors]


def _about(state: str, task: Layout, state_first: bool) -> Layout:
    if state_first:
        return replace(task, content=f'Input: "{state}"\n\n{task.content}')
    start = f"{task.content}\n\n"
    return replace(task, content=f'{start}Input: "{state}"', shared=len(start))


def _names_task(question: Question) -> Layout:
    if question.kind == "choice":
        # Sorted, as the caller's order must not matter.
        options = sorted(question.options, key=lambda option: (option.name.casefold(), option.name))
        # Under a key such as "category", a model writes a broader one than any that is listed.
        key, listing = "option", "\n".join(map(_choice_line, options))
        request = 'Reply as {"option": "<option>"}, with the one that fits the input best.'
    else:
        options, key = list(question.options), "answer"
        listing = "\n".join(
            ": ".join(filter(None, [f"- {o.name}", o.description])) for o in options
        )
        request = 'Reply as {"answer": "<option>"}.'
    task = f"{question.instructions}\n\nOptions:\n{listing}\n\n{request}"
    # The closing quote tells a name from a longer one that starts with it.
    labels = {o.name: json.dumps(o.name, ensure_ascii=False)[1:] + "}" for o in options}
    return Layout(task.lstrip(), labels, f'{{"{key}": "')


def _choice_line(option: Option) -> str:
    """A small model goes by a description only if the name follows it, spelt as in the reply."""
    name = json.dumps(option.name, ensure_ascii=False)
    return f"- {option.description} => {name}" if option.description else f"- {name}"


STRATEGIES: dict[str, ReadStrategy] = {
    "names": Names(),
    "names_raw": Names(prior_weight=0),
    "letters": Letters(),
}


def resolve(strategy: str | ReadStrategy) -> ReadStrategy:
    if not isinstance(strategy, str) and isinstance(strategy, ReadStrategy):
        return strategy
    if strategy not in STRATEGIES:
        raise InputError(f"Unknown strategy {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    return STRATEGIES[strategy]
