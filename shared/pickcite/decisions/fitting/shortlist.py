"""A read that only classifiers of format 1 use: the likeliest labels with near examples."""

from dataclasses import replace

import numpy as np

from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.pooling import Floats
from pickcite.decisions.fitting.reads import Reads
from pickcite.decisions.reads.questions import Option
from pickcite.text.embeddings import Vectors

NEAREST = "nearest_examples"

_LABELS, _EXAMPLES, _CHARACTERS = 4, 3, 400


async def read_shortlist(
    reads: Reads, text: object, vector: Vectors, likelihoods: Floats, examples: Examples
) -> Floats:
    """A log-probability for each label. One off the shortlist gets the lowest on it."""
    question, likeliest = reads.question, np.argsort(-likelihoods, kind="stable")[:_LABELS]
    options = tuple(_shown(question.options[i], i, vector, examples) for i in likeliest)
    found, _ = await reads.asking(replace(question, options=options), "names_raw").names(text)
    logs = np.full(len(question.options), found.min())
    logs[likeliest] = found
    return logs


def _shown(option: Option, label: int, vector: Vectors, examples: Examples) -> Option:
    rows = np.flatnonzero(examples.truth == label)
    nearest = rows[np.argsort(-(examples.vectors[rows] @ vector), kind="stable")[:_EXAMPLES]]
    texts = [" ".join(examples.texts[row][:_CHARACTERS].split()) for row in nearest]
    quoted = ", ".join(f'"{text}"' for text in texts)
    parts = [option.description, f"e.g. {quoted}" if texts else None]
    return replace(option, description=" ".join(filter(None, parts)) or None)
