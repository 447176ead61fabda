"""The p-value at which familiar inputs seldom raise an alarm. The bootstrap's own is too bold."""

import random
from pathlib import Path

import numpy as np

from benchmarks.fits import sets
from pickcite.decisions.classifier.drift import Familiar
from pickcite.decisions.classifier.signals import EMBEDDINGS

FALSE_ALARMS = 0.04
TRIALS, BATCH = 300, 200


def level(data: Path) -> float:
    """Over classifiers with 3 to 74 labels, and 10 or 20 examples of each."""
    domains = sets.described(data, "clinc_domains"), sets.by_domain(data)
    intents = sets.described(data, "banking77"), sets.calibration(data, "banking77")
    chance, found = random.Random(0), []
    for (labels, rows), count, each in (
        (domains, 3, 10),
        (domains, 9, 10),
        (domains, 9, 20),
        (intents, 74, 10),
    ):
        sets.embedded([row["text"] for row in rows])
        for _ in range(TRIALS):
            names = sorted(chance.sample([*labels], count))
            examples, others = sets.split(chance.sample(rows, len(rows)), names, each)
            known = sets.rows_of({name: labels[name] for name in names}, examples)
            familiar = Familiar.of(known, EMBEDDINGS, count, sets.floor())
            found.append(familiar.p_value(sets.embedded([row["text"] for row in others[:BATCH]])))
    return float(np.quantile(found, FALSE_ALARMS))
