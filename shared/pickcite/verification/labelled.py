"""A user's labelled claims: which of them teach a verifier, and what the others can promise."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pickcite.decisions.classifier.budget import Budget
from pickcite.errors import InputError
from pickcite.verification.calibration import ENOUGH
from pickcite.verification.protocol import Claim
from pickcite.verification.source import Source

Example: TypeAlias = tuple[str, Sequence[Source | str] | Source | str, bool]

MIN_EXAMPLES = 10


@dataclass(frozen=True)
class Labelled:
    claim: Claim
    sources: dict[int, Source]
    is_supported: bool


def divided(
    examples: Iterable[Example], max_error: float | None, level: float
) -> tuple[list[Labelled], list[Labelled]]:
    """Those that the weights are fitted on, and those that are held out for the promise."""
    from pickcite.decisions.classifier.guarantees import rows_needed

    Budget(max_error, level)
    rows = [_labelled(number, example) for number, example in enumerate(examples, 1)]
    if len(rows) < MIN_EXAMPLES or len({row.is_supported for row in rows}) < 2:
        raise InputError(
            f"fit needs at least {MIN_EXAMPLES} claims, some supported and some not; got "
            f"{len(rows)}, of which {sum(row.is_supported for row in rows)} are supported."
        )
    if max_error is None:
        return rows, []
    # A copy would count twice towards the promise.
    rows = list({(r.claim, *(s.text for s in r.sources.values())): r for r in rows}.values())
    rows = random.Random(0).sample(rows, len(rows))
    # Three weights need few rows, and the promise all that it can get.
    count = max(MIN_EXAMPLES, len(rows) // 4)
    taught, held = rows[:count], rows[count:]
    if (have := sum(row.is_supported for row in held)) < (needed := rows_needed(max_error, level)):
        raise InputError(
            f"max_error={max_error} at confidence_level={level} needs at least {needed} supported "
            f"claims among the three quarters that are held out; got {have}, not counting copies. "
            "Add claims, or raise max_error."
        )
    return taught, held


def promise(
    stated: Sequence[float],
    was_true: Sequence[bool],
    support: Sequence[float],
    is_true: Sequence[bool],
    max_error: float,
    level: float,
) -> tuple[float | None, str]:
    """The support that a marker needs, and that in words. The first two are of the taught rows."""
    from pickcite.decisions.classifier import guarantees

    def marked(found: Sequence[float], truth: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
        order = [at for at in np.argsort(found)[::-1] if found[at] >= ENOUGH]
        return np.array(found, float)[order], np.array(truth, bool)[order]

    (confidence, right), (taught, was_right) = marked(support, is_true), marked(stated, was_true)
    expected = (2 - taught - was_right) / 2
    threshold = guarantees.answer_threshold(confidence, right, max_error, level, expected)
    if threshold is None:
        lowest, _ = guarantees.shortfall(confidence, right, max_error, level)
        return None, (
            f"No threshold could be certified for max_error={max_error}, so no claim gets a "
            f"marker. These claims could promise about max_error={math.ceil(100 * lowest) / 100}."
        )
    kept = np.count_nonzero(right & (confidence >= threshold)) / sum(is_true)
    return threshold, (
        f"A marker needs a support of {threshold:.3f}, which {kept:.0%} of the true claims among "
        f"{len(support)} others reach. With {level:.0%} confidence, at most {max_error:.1%} of the "
        "claims that get a marker are false, on claims like these."
    )


def _labelled(number: int, example: Example) -> Labelled:
    match example:
        case (str(claim), given, label) if claim.strip() and label in (True, False):
            listed = [given] if isinstance(given, str | Source) else given
            sources = [one if isinstance(one, Source) else Source(one) for one in listed]
            if not any(source.text.strip() for source in sources):
                raise InputError(f"The claim {claim!r:.100} has no source with any text.")
            is_code = claim.lstrip().startswith(("```", "~~~"))
            return Labelled(Claim(claim, is_code=is_code), dict(enumerate(sources, 1)), bool(label))
    raise InputError(
        f"Example {number} must be (claim, sources, True or False); got {example!r:.200}."
    )
