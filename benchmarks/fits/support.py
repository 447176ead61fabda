"""Fits judges' scales to the calibration claims of the labelled sets and the bundled examples."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from benchmarks.judges import claim_of, is_true, labelled
from pickcite.verification.calibration import ENOUGH_LOG_ODDS, Calibration, key
from pickcite.verification.corpus import Corpus
from pickcite.verification.examples import fitted, read_examples
from pickcite.verification.judging import Trial
from pickcite.verification.protocol import Judge

ENGINE_ROWS = 50
"""Of each set. An engine is slow, and has one weight."""


async def fit_judges(judges: Sequence[Judge], data: Path, sets: Sequence[str]) -> Calibration:
    """The first judge picks the evidence, by its own odds, and reads every claim."""
    rows = await read_examples(judges)
    unfitted = Calibration(scales={key("supports", [judges[0].role]): (1, ENOUGH_LOG_ODDS)})
    for name in sets:
        for at, row in enumerate(tqdm(labelled(data, name, "calibration"), name, disable=None)):
            (claim, sources), asked = claim_of(row), judges if at < ENGINE_ROWS else judges[:1]
            reads = await Trial(Corpus(sources), claim, asked, unfitted).reads()
            rows["supports"].append((reads, is_true(row)))
    return fitted(rows)
