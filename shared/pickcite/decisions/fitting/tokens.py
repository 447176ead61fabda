"""The model's own view of an input: how likely each of some fixed tokens is as its reply.

That takes one request whatever the number of labels, and a regression learns what it means.
"""

import asyncio
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from pickcite.decisions.fitting.head import Head
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.reads.probe import no_thinking, reply_start
from pickcite.engines import Engine, Read
from pickcite.text.embeddings import Vectors

# Saved classifiers depend on these. The first ids of a vocabulary are bytes and control tokens.
_COUNT, _FIRST, _LAST = 256, 1000, 40_000
_LOWEST = -60.0
# It names no labels, so that what was read still holds when one is added.
_ASKED = '{} Answer in one word.\n\nInput: "{}"'
_TINY = 1e-4


def token_read(engine: Engine, instructions: str, text: str) -> Read:
    engine.check_takes_ids("A classifier that was fitted on token probabilities")
    size = engine.renderer.vocabulary.size
    ids = np.linspace(min(_FIRST, size // 8), min(_LAST, size) - 1, _COUNT).astype(int)
    asked = [{"role": "user", "content": _ASKED.format(instructions, text).lstrip()}]
    prompt = engine.render(asked, chat_template_kwargs=no_thinking())
    return Read(reply_start(engine).reached_from(prompt), tuple(np.unique(ids).tolist()))


async def read_tokens(engine: Engine, instructions: str, text: str) -> Vectors:
    read = await asyncio.to_thread(token_read, engine, instructions, text)
    [reading] = await engine.aread([read])
    logs = np.maximum(reading.logprobs, _LOWEST)
    return np.asarray(logs - logs.mean(), dtype=np.float32)


@dataclass(frozen=True)
class TokenHead:
    mean: Vectors
    turn: Vectors
    """Standardises and half whitens, as a few directions would otherwise drown the rest."""
    head: Head

    @classmethod
    def fit(cls, reads: Vectors, truth: Indices, label_reads: Vectors) -> Self:
        rows = np.vstack([reads, label_reads])
        mean, spread = rows.mean(axis=0), np.maximum(rows.std(axis=0), _TINY)
        with threadpool_limits(1, user_api="blas"):
            _, sizes, axes = np.linalg.svd((rows - mean) / spread, full_matrices=False)
        count = max(1, np.count_nonzero(sizes > _TINY * sizes[0]))
        turn = axes[:count].T / np.sqrt(np.maximum(sizes[:count], _TINY)) / spread[:, None]
        whitened = normalize((rows - mean) @ turn)
        return cls(mean, turn, Head.fit(whitened[: len(reads)], truth, whitened[len(reads) :]))

    def scores(self, reads: Vectors) -> Floats:
        whitened = normalize((np.atleast_2d(reads) - self.mean) @ self.turn)
        return self.head.scores(whitened).reshape(*reads.shape[:-1], -1)
