"""Which examples to look at again, and which inputs to label next."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from pickcite.decisions.classifier.examples import Rows
from pickcite.decisions.classifier.pool import Judgement
from pickcite.decisions.results import Mistake
from pickcite.text.embeddings import Vectors

SUGGESTED = 20
# Another label must be this many times as likely as the given one, and likelier than not.
_ODDS = 9
_CONSIDERED = 4 * SUGGESTED


def mislabelled(
    examples: Rows, judged: Mapping[int, tuple[Judgement, float]], names: Sequence[str]
) -> list[Mistake]:
    """The examples that the others speak against, and copies that were given different labels."""
    found = []
    for text, label, group in zip(examples.texts, examples.truth, examples.groups, strict=False):
        if (row := int(examples.distinct[group])) not in judged:
            continue
        probabilities = judged[row][0].probabilities
        top = int(probabilities.argmax())
        clashes = top != label and examples.truth[row] != label
        if clashes or probabilities[top] > max(0.5, _ODDS * probabilities[label]):
            found.append(Mistake(text, names[label], names[top], float(probabilities[top])))
    return sorted(dict.fromkeys(found), key=lambda one: -one.confidence)


def worth_labelling(
    texts: Sequence[str], vectors: Vectors, judged: Sequence[Judgement]
) -> list[str]:
    """Of the least certain inputs, one from each cluster, so that each teaches something else."""
    certainty = np.array([one.certainty for one in judged])
    rows = np.argsort(certainty, kind="stable")[: min(_CONSIDERED, max(SUGGESTED, len(texts) // 2))]
    if len(rows) > SUGGESTED:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            distances = KMeans(SUGGESTED, n_init=1, random_state=0).fit_transform(vectors[rows])
        rows = rows[np.unique(distances.argmin(axis=0))]
    return [texts[row] for row in rows]
