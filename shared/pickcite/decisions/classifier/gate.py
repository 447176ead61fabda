"""Whether an input fits any label: by how near it is to what is known, and what the model says."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import logsumexp

from pickcite.decisions.classifier.heads import Head, Stored
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines import Usage
from pickcite.text.embeddings import Vectors, unit

Line: TypeAlias = dict[str, float]
"""A weight for each finding, and a `CONSTANT`. Their sum is the log-odds that no label fits."""

CONSTANT, LABELS, FITS = "constant", "labels", "fits"
GOOD_LOST = 0.05
"""The share of good inputs that it may turn away."""
UNRELATED = (
    "The glacier retreated last century.",
    "How do I tune a violin?",
    "Add two eggs and stir well",
    "Who won the cup final?",
    "My keyboard stopped working.",
    "Tell me about Roman coins",
)
"""Their likeness to each other is 0 on the scale of nearness."""

_ASKED = 'Topic: {}\n\nInput: "{}"'
_PLAIN_TOPIC = "cooking - Recipes and ingredients"
_FITS = YesNo(
    "Is the input about this topic? Answer Yes or No.",
    [_ASKED.format(_PLAIN_TOPIC, "How do I make pea soup?")],
    [_ASKED.format(_PLAIN_TOPIC, "My car will not start.")],
)


class Gate(Stored):
    near: dict[str, Head] = Field(default_factory=dict)
    """By signal, how near its measure is to each label."""
    quick: Line | None = None
    """Without the language model. None where only the model can tell."""
    full: Line | None = None
    asked: Line | None = None
    """In place of `full`, once the model has said whether the likeliest label `FITS`."""
    settled: float = 0.0
    """The model is asked that only where `full` gives log-odds nearer to 0 than this."""
    least_none: float = 0.0
    """The model's log-odds for "none of these" count as at least this."""
    learnt: bool = False

    @classmethod
    def of(
        cls,
        near: Mapping[str, Head],
        quick: Collection[str],
        full: Collection[str],
        labels: int,
        learnt: bool,
    ) -> Self:
        """With the shipped weights for these signals, without the model and with it."""

        def line(names: Collection[str]) -> Line:
            weights = dict(shipped().gates[kind_of(names, learnt)])
            # Among more labels, an unrelated input comes nearer to one by chance.
            weights[CONSTANT] += weights.pop(LABELS) * math.log(labels)
            return weights

        return cls(
            near=dict(near),
            quick=line(quick) if quick else None,
            full=line(full) if full else None,
            asked=line([*full, FITS]) if full else None,
            settled=shipped().settled,
            least_none=shipped().least_none,
            learnt=learnt,
        )

    def finding(self, name: str, measure: Vectors) -> float:
        """A nearness, or from a read of the options the log-odds of the last, "none of these"."""
        if name in self.near:
            return float(self.near[name].scores(measure).max())
        return max(self.least_none, none_odds(measure))

    def would_ask(self, findings: Mapping[str, float]) -> bool:
        return self.asked is not None and abs(self.log_odds(findings, True)) < self.settled

    def log_odds(self, findings: Mapping[str, float], with_model: bool) -> float:
        line = (self.asked if FITS in findings else self.full) if with_model else self.quick
        assert line is not None
        return log_odds_of(line, findings)

    def lenient_to(self, good: Sequence[Mapping[str, float]]) -> Self:
        """Moved as far as it takes to pass inputs like these, of which it has learnt nothing."""

        def moved(line: Line | None) -> Line | None:
            if line is None:
                return None
            odds = [
                log_odds_of(line, one) for one in good if line.keys() - {CONSTANT} <= one.keys()
            ]
            # A new input lies above the k-th highest of n with a chance of k in n + 1.
            rank = max(1, math.floor(GOOD_LOST * (len(odds) + 1)))
            excess = max(0.0, sorted(odds)[-rank]) if odds else 0.0
            return line | {CONSTANT: line[CONSTANT] - excess}

        return self.but(quick=moved(self.quick), full=moved(self.full), asked=moved(self.asked))


def kind_of(findings: Collection[str], learnt: bool) -> str:
    return f"{'with' if learnt else 'without'} examples: {', '.join(sorted(findings))}"


def none_odds(logs: Vectors) -> float:
    return float(logs[-1] - logsumexp(logs[:-1]))


def floor_of(unrelated: Vectors) -> float:
    """The mean cosine between the measures of the `UNRELATED` texts."""
    rows = unit(unrelated)
    return float((rows @ rows.T)[np.triu_indices(len(rows), 1)].mean())


async def fits(reader: Reader, text: str, option: Option) -> tuple[float, Usage]:
    """The log-odds that the text is about `option`. They are 0 where the model cannot say."""
    found, usage = await _FITS.log_odds(reader, _ASKED.format(option, text))
    return found or 0.0, usage


def question_about(option: Option) -> str:
    return f"{_ASKED.format(option, '')}\n\n{_FITS.request}"


def log_odds_of(line: Line, findings: Mapping[str, float]) -> float:
    return sum(
        weight * (1 if name == CONSTANT else findings[name]) for name, weight in line.items()
    )
