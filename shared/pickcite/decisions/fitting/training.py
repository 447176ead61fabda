"""From examples and what was read of them to a pool, and to how it does on unseen examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pickcite.decisions.fitting import similarity
from pickcite.decisions.fitting.examples import Examples
from pickcite.decisions.fitting.gate import Gate
from pickcite.decisions.fitting.head import Head
from pickcite.decisions.fitting.pool import (
    EMBEDDINGS,
    NAMES,
    NGRAMS,
    SIMILARITY,
    TOKENS,
    Judgement,
    Pool,
    names_signal,
    none_odds,
)
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.tokens import TokenHead
from pickcite.decisions.fitting.weighing import Weighing, out_of_fold
from pickcite.text.embeddings import Vectors

# Beside embeddings, before any examples. Alone, the model's read is taken as it is.
_NAMES_WEIGHT = 0.4


@dataclass(frozen=True)
class Trained:
    pool: Pool
    weighing: Weighing
    judged: Mapping[int, tuple[Judgement, float]]
    """By row, a judgement that never saw it, and how many examples it stands for."""


@dataclass(frozen=True)
class Material:
    labels: int
    label_texts: list[str]
    """With that of "none of these" last, where examples make it a label."""
    label_vectors: Vectors
    floor: float
    """The likeness of unrelated texts' vectors."""
    similarity: Head | None
    """None without embeddings."""
    gated: bool
    tokens: Mapping[str, Vectors] = field(default_factory=dict)
    names: Mapping[str, Floats] = field(default_factory=dict)

    def untrained(self) -> Pool:
        gate = Gate() if self.gated else None
        if self.similarity is None:
            return Pool(self.labels, self.labels, full={NAMES: 1.0}, gate=gate)
        if self.gated:
            owners = np.arange(self.labels)
            gate = Gate.around("vectors", self.label_texts, owners, self.label_vectors, self.floor)
        quick, heads = {SIMILARITY: 1.0}, {SIMILARITY: self.similarity}
        full = quick | {NAMES: _NAMES_WEIGHT}
        return Pool(self.labels, self.labels, heads, None, quick, full, gate)

    def trained(self, examples: Examples, skip_above: float) -> Trained:
        name, size = EMBEDDINGS if self.similarity else NGRAMS, len(self.label_texts)
        head, scores = out_of_fold(Head.fit, examples.vectors, examples, self.label_vectors)
        heads, signals, tokens = {name: head}, {name: scores}, None
        if self.similarity:
            heads[SIMILARITY] = self.similarity
            signals[SIMILARITY] = self.similarity.scores(examples.vectors)
        if self.tokens.keys() & set(examples.texts):
            reads, labels = (table(self.tokens, t) for t in (examples.texts, self.label_texts))
            tokens, signals[TOKENS] = out_of_fold(TokenHead.fit, reads, examples, labels)
        if self.names:
            signals[NAMES] = names_signal(table(self.names, examples.texts).astype(float), size)
        gate, nearness = self._gate(examples)
        rows = examples.distinct
        weighing = Weighing({n: one[rows] for n, one in signals.items()}, examples.truth[rows])
        # N-grams cannot tell other words from another subject, so the gate needs the model.
        weighing.learn(required=(TOKENS, NAMES) if self.gated and not self.similarity else ())
        tokens = tokens if TOKENS in weighing.full else None
        pool = Pool(self.labels, size, heads, tokens, weighing.quick, weighing.full, gate)
        return Trained(pool, weighing, self._judged(pool, weighing, examples, nearness, skip_above))

    def _gate(self, examples: Examples) -> tuple[Gate | None, dict[int, float]]:
        """With the nearness of the examples that it was learnt from, by row."""
        if not self.gated:
            return None, {}
        rows = np.flatnonzero(examples.truth < self.labels)
        label_texts, floor = self.label_texts[: self.labels], self.floor
        if by_tokens := (not self.similarity and self._token_floor() < 1 - 1e-3):
            rows = np.array([row for row in rows if examples.texts[row] in self.tokens], dtype=int)
        elif not self.similarity and self.names:
            return Gate(), {}
        texts = [*(examples.texts[row] for row in rows), *label_texts]
        owners = np.concatenate([examples.truth[rows], np.arange(self.labels)])
        if by_tokens:
            points = table(self.tokens, texts)
            gate = Gate.around("tokens", texts, owners, points, self._token_floor())
        else:
            points = np.vstack([examples.vectors[rows], self.label_vectors[: self.labels]])
            gate = Gate.around("vectors", texts, owners, points, floor)
        if not len(good := np.flatnonzero(np.isin(rows, examples.distinct))):
            return gate, {}
        groups = np.concatenate([examples.groups[rows], -1 - np.arange(self.labels)])
        said = (none_odds(self.names.get(texts[at]), self.labels) for at in good)
        gate, nearness = gate.learnt(groups, good, np.array([x for x in said if x is not None]))
        return gate, dict(zip(rows[good].tolist(), nearness.tolist(), strict=True))

    def _token_floor(self) -> float:
        if not self.tokens.keys() >= set(similarity.UNRELATED):
            return 1.0
        return similarity.floor_of(table(self.tokens, similarity.UNRELATED))

    def _judged(
        self,
        pool: Pool,
        weighing: Weighing,
        examples: Examples,
        nearness: Mapping[int, float],
        skip_above: float,
    ) -> dict[int, tuple[Judgement, float]]:
        def judge(weights: Mapping[str, float], places: Indices) -> dict[int, Judgement]:
            found, rows = {}, examples.distinct[places].tolist()
            for row, logs in zip(rows, weighing.logs(weights, places), strict=True):
                found[row] = Judgement(np.exp(logs))
                if pool.gate and row in nearness:
                    names = self.names.get(examples.texts[row]) if NAMES in weights else None
                    outside = pool.gate.log_odds(nearness[row], none_odds(names, self.labels))
                    found[row] = found[row].gated(pool.gate, outside)
            return found

        quick = judge(pool.quick, np.arange(len(examples.distinct)))
        full = judge(pool.full, weighing.rows_with(pool.full)) if pool.full else {}
        unsure = {row for row, one in quick.items() if one.certainty <= skip_above}
        if not (read := unsure & full.keys()):
            return {row: (one, 1.0) for row, one in quick.items()}
        # The rows that were read stand for all those on which the model would be.
        sure = {row: (one, 1.0) for row, one in quick.items() if row not in unsure}
        return sure | {row: (full[row], len(unsure) / len(read)) for row in sorted(read)}


def table(found: Mapping[str, Vectors | Floats], texts: Sequence[str]) -> Vectors:
    """A row for each text, of NaN where it was not read."""
    missing = np.full_like(next(iter(found.values())), np.nan)
    return np.array([found.get(text, missing) for text in texts], dtype=np.float32)
