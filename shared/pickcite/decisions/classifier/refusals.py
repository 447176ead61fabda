"""Labels that an input names only to turn them down, as "Don't cancel it" does `cancel`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from pickcite import concurrency
from pickcite.decisions.classifier.pool import Judgement
from pickcite.decisions.classifier.signals import Input
from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.errors import ContextOverflowError

_TRIED = 8
_SHOWN = 'Message: "{}"\nTopic: {}'
_EXAMPLES = [
    ("I don't want a taxi, I want to hire a bike.", "taxi - Order a taxi", "Unwanted"),
    ("The heating does not come on.", "repairs - Report something broken", "Needed"),
    ("Do not print it, just email it to me.", "email - Send by email", "Needed"),
    ("Do not water the roses.", "parking - Find a parking space", "Absent"),
    ("Please don't delete anything.", "delete - Remove files", "Unwanted"),
    ("I still haven't got my ticket", "tickets", "Needed"),
    ("never mind the dessert, bring the wine list", "desserts", "Unwanted"),
    ("I don't need a guide, just the map.", "French", "Absent"),
    ("I don't want this insurance any more.", "terminate - End a contract", "Needed"),
    ("It's the key I lost, not the badge.", "keys - Lost keys", "Needed"),
    ("Renew the book without reserving another", "reserve - Reserve a book", "Unwanted"),
    ("Please don't ring the bell.", "calm", "Absent"),
    ("Never eating here again.", "negative - An unhappy review", "Needed"),
    ("Keine Lieferung bitte, ich hole es ab.", "delivery", "Unwanted"),
    ("Do not share my data with anyone.", "privacy - Data protection requests", "Needed"),
    ("No sugar for me.", "tickets", "Absent"),
    ("This is not a complaint, I only wonder about the price.", "complaints", "Unwanted"),
    ("My payment did not go through", "payment_failed", "Needed"),
    ("Forget the brochure. Who is in charge here?", "brochure - Send a brochure", "Unwanted"),
    ("No parking space, thanks, only a room for tonight.", "rooms - Book a room", "Needed"),
    ("The lift isn't my problem, the window is.", "lift - Faults with the lift", "Unwanted"),
    ("The form won't let me register.", "register - Create an account", "Needed"),
]
_NEEDED = [
    _SHOWN.format("I haven't been able to rent a car.", "cars - Rent a car"),
    _SHOWN.format("I don't want a boat, I want a car.", "cars - Rent a car"),
]
_UNWANTED = YesNo(
    "For each message, say whether the writer needs help with the topic (Needed), says that this "
    "topic is not what they want (Unwanted), or does not speak of it (Absent).",
    [
        _SHOWN.format("Please do not rent me a car.", "cars - Rent a car"),
        _SHOWN.format("I don't want a boat, I want a car.", "boats - Rent a boat"),
    ],
    _NEEDED,
    yes="Unwanted",
    no="Needed",
    examples=[(_SHOWN.format(text, topic), reply) for text, topic, reply in _EXAMPLES],
)
_SPOKEN_OF = replace(
    _UNWANTED,
    plain_yes=_NEEDED,
    plain_no=[_SHOWN.format("Please do not rent me a car.", "spa - Book a massage")],
    yes="Needed",
    no="Absent",
)


@dataclass(frozen=True)
class Refusals:
    reader: Reader
    options: Sequence[Option]
    input: Input

    async def heeded(self, judgement: Judgement, threshold: float, gated: bool) -> Judgement:
        """With several labels an input, those that reach `threshold` are looked at."""
        try:
            if judgement.several:
                return await self._of_several(judgement, threshold)
            return await self._of_one(judgement, gated)
        except ContextOverflowError:  # The question's own examples take 800 tokens.
            return judgement

    async def can_tell(self) -> bool:
        """Whether the model understands the question. One of 350M does not."""
        try:
            return await _UNWANTED.is_understood(self.reader)
        except ContextOverflowError:
            return False

    async def _of_several(self, judgement: Judgement, threshold: float) -> Judgement:
        found, ruled_out = judgement.probabilities.copy(), []
        for label in np.flatnonzero(found >= threshold).tolist():
            if (odds := await self._odds(_UNWANTED, label)) > 0:
                found[label] *= expit(-odds)
                ruled_out.append(label)
        return replace(judgement, probabilities=found, ruled_out=tuple(ruled_out))

    async def _of_one(self, judgement: Judgement, gated: bool) -> Judgement:
        """If the likeliest is ruled out, the one that is most clearly asked for takes its place."""
        ranked = np.argsort(-judgement.probabilities[: judgement.labels], kind="stable").tolist()
        if (unwanted := await self._odds(_UNWANTED, ranked[0])) <= 0:
            return judgement
        needed = await concurrency.gather(map(self._needed, ranked[1:_TRIED]))
        passed, wanted = ranked[:1], -unwanted
        if needed and max(needed) > 0:
            passed, wanted = ranked[: 1 + int(np.argmax(needed))], max(needed)
        found = judgement.probabilities.copy()
        found[judgement.labels :] = 0
        if len(passed) < judgement.labels:
            found = np.maximum(found, math.ulp(1))
            found[passed] = 0
        return replace(
            judgement,
            probabilities=found / found.sum(),
            outside=-wanted if gated else -np.inf,
            trust=float(expit(wanted)),
            ruled_out=(ranked[0],),
        )

    async def _needed(self, label: int) -> float:
        """The log-odds that it is, against the likelier of being unwanted and not spoken of."""
        odds = -await self._odds(_UNWANTED, label)
        return min(odds, await self._odds(_SPOKEN_OF, label)) if odds > 0 else odds

    async def _odds(self, asked: YesNo, label: int) -> float:
        shown = _SHOWN.format(" ".join(self.input.text.split()), self.options[label])
        odds, usage = await asked.log_odds(self.reader, shown)
        self.input.usage += usage
        return odds or 0.0
