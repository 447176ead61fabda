"""From examples and their measures to a pool, and to how it does on examples that it never saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pickcite.decisions.classifier.examples import Rows
from pickcite.decisions.classifier.gate import FITS, Gate
from pickcite.decisions.classifier.heads import Floats, Head
from pickcite.decisions.classifier.pool import (
    Judgement,
    Pool,
    Weighing,
    Weights,
    bounded,
    signals_in,
)
from pickcite.decisions.classifier.signals import NAMES, Signal
from pickcite.decisions.classifier.task import Task

Judged: TypeAlias = Mapping[int, tuple[Judgement, float]]
"""By row, a judgement that never saw it, and how many examples it stands for."""
Findings: TypeAlias = dict[int, dict[str, float]]
"""By row, what the gate is told."""


@dataclass(frozen=True)
class Trained:
    pool: Pool
    weighing: Weighing
    judged: Judged


@dataclass(frozen=True)
class Training:
    task: Task
    signals: Mapping[str, Signal]
    floors: Mapping[str, float]
    """For each signal that the gate can take a nearness in, the likeness of unrelated texts."""
    skip_above: float

    def on(self, rows: Rows) -> Trained:
        size, heads, scores = int(rows.owners.max()) + 1, dict[str, Head](), dict[str, Floats]()
        signals = [one for name, one in self.signals.items() if name in rows.measures]
        for signal in signals:
            if signal.learns:
                heads[signal.name], scores[signal.name] = rows.out_of_fold(
                    signal.name, signal.learn
                )
            else:
                given = rows.measures[signal.name][: rows.count, :size].astype(np.float64)
                scores[signal.name] = (
                    given if self.task.several or not signal.cost else bounded(given)
                )
        distinct, gated = rows.distinct, self.task.settings.none_of_these
        weighing = Weighing({n: one[distinct] for n, one in scores.items()}, rows.truth[distinct])
        # The gate needs the model, and without embeddings all that the model can tell it.
        required = [NAMES] if self.task.embedder else [NAMES, *self.floors]
        weighing.learn(signals, required if gated else ())
        gate, findings = self._gate(rows, weighing.full) if gated else (None, {})
        pool = Pool(
            labels=len(self.task.labels.options),
            size=size,
            several=self.task.several,
            heads={name: heads[name] for name in heads if name in weighing.quick | weighing.full},
            quick=weighing.quick,
            full=weighing.full,
            gate=gate,
        )
        return Trained(pool, weighing, self._judged(pool, weighing, rows, findings))

    def _gate(self, rows: Rows, full: Weights) -> tuple[Gate, Findings]:
        labels, vector = len(self.task.labels.options), self.task.vector_name
        # N-grams cannot tell other words from another subject, so they are the last resort.
        quick = [vector] if self.task.embedder or NAMES not in full else []
        spaces = quick + [name for name in self.floors if name in full and self.signals[name].cost]
        near = {name: rows.nearness(name, labels, self.floors[name]) for name in spaces}
        heads, told = {name: head for name, (head, _) in near.items()}, [*spaces, NAMES]
        gate = Gate.of(heads, quick, told if NAMES in full else (), labels, learnt=True)
        findings: Findings = {}
        for row in rows.distinct.tolist():
            found = {name: float(nearness[row].max()) for name, (_, nearness) in near.items()}
            if NAMES in full and not np.isnan(said := rows.measures[NAMES][row]).any():
                found |= {
                    NAMES: gate.finding(NAMES, said),
                    FITS: float(rows.measures[FITS][row, 0]),
                }
            findings[row] = {name: value for name, value in found.items() if not np.isnan(value)}
        good = [found for row, found in findings.items() if rows.truth[row] < labels]
        return gate.lenient_to(good), findings

    def _judged(self, pool: Pool, weighing: Weighing, rows: Rows, findings: Findings) -> Judged:
        def judge(weights: Weights, with_model: bool) -> dict[int, Judgement]:
            found = {}
            for place in weighing.rows_with(weights) if weights else ():
                row, outside = int(rows.distinct[place]), -np.inf
                if pool.gate and (pool.gate.full if with_model else pool.gate.quick):
                    outside = pool.gate.log_odds(findings[row], with_model)
                scores = {name: weighing.scores[name][place] for name in signals_in(weights)}
                found[row] = pool.judge(weights, scores, outside)
            return found

        quick, full = judge(pool.quick, False), judge(pool.full, True)
        sure = {
            row for row, one in quick.items() if pool.can_skip and one.certainty > self.skip_above
        }
        if not (read := full.keys() - sure):
            return {row: (one, 1.0) for row, one in quick.items()}
        # The rows that were read stand for all those on which the model would be.
        weight = (len(quick) - len(sure)) / len(read)
        return {row: (quick[row], 1.0) for row in sorted(sure)} | {
            row: (full[row], weight) for row in sorted(read)
        }
