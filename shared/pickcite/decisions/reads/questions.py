"""Questions and their answers."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Self

from pickcite.engines import Usage
from pickcite.errors import InputError

MAX_OPTIONS = 1000
MAX_QUESTIONS = 400


@dataclass(frozen=True)
class Option:
    name: str
    description: str | None = None
    catch_all: bool = False
    """Whether it stands for none of the others, and so is right for an input that says nothing."""

    def __str__(self) -> str:
        return f"{self.name} - {self.description}" if self.description else self.name


@dataclass(frozen=True)
class Question:
    kind: Literal["yes_no", "choice", "score"]
    instructions: str
    options: tuple[Option, ...]
    """For a score, its levels from the lowest up, named by their index."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.options) <= MAX_OPTIONS:
            raise InputError(
                f"A question takes 1 to {MAX_OPTIONS:,} options; got {len(self.options):,}."
            )
        for name, count in Counter(option.name for option in self.options).items():
            if not name.strip():
                raise InputError("An option's name must not be blank.")
            if count > 1:
                raise InputError(f"The option {name!r} is listed {count} times.")

    def __hash__(self) -> int:
        """Plans are looked up by their question for each input, and it may have many options."""
        return hash((self.instructions, len(self.options), self.options[0], self.options[-1]))

    @classmethod
    def yes_no(cls, instructions: str, yes: str | None = None, no: str | None = None) -> Self:
        return cls("yes_no", instructions, (Option("yes", yes), Option("no", no)))

    @classmethod
    def choice(cls, instructions: str, options: dict[str, str | None]) -> Self:
        return cls("choice", instructions, tuple(Option(*item) for item in options.items()))

    @classmethod
    def score(cls, instructions: str, levels: list[str]) -> Self:
        options = tuple(Option(str(index), level) for index, level in enumerate(levels))
        return cls("score", instructions, options)


@dataclass(frozen=True)
class Answer:
    probabilities: dict[str, float]
    """By option name, in the question's order. They sum to 1."""
    label_mass: float
    """How much of the model's probability went to any of the labels."""
    top_token_is_label: bool
    usage: Usage
    unseen: float = 0.0
    """The share of `probabilities` that a server did not show, and that is spread evenly."""

    @property
    def choice(self) -> str:
        # A tie goes by name, not by the caller's order.
        return min(self.probabilities, key=lambda name: (-self.probabilities[name], name))

    @property
    def confidence(self) -> float:
        return min(1.0, self.probabilities[self.choice] * self.label_mass)

    @property
    def expected_level(self) -> float:
        return sum(level * p for level, p in enumerate(self.probabilities.values()))
