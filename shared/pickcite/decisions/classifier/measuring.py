"""What the models say about a fit's texts: within its budget, and only what is not kept."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Never

import numpy as np
from tqdm.auto import tqdm

from pickcite import concurrency
from pickcite.decisions.classifier import gate
from pickcite.decisions.classifier.budget import shares
from pickcite.decisions.classifier.examples import Kept, Rows, key_of
from pickcite.decisions.classifier.signals import EMBEDDINGS, Input, Signal, Tokens, measured
from pickcite.decisions.classifier.task import Task
from pickcite.decisions.reads.reader import Reader
from pickcite.engines import Engine
from pickcite.errors import ContextOverflowError
from pickcite.text.embeddings import Vectors

_AT_ONCE = 128
# For the reply, and for what escaping adds.
_SPARE_TOKENS = 64


@dataclass
class Measuring:
    task: Task
    kept: Kept
    bar: "tqdm[Never]"
    engine: Engine | None = None
    """Once the model has been read."""
    reads: int = 0
    """How many prompts were new."""
    floors: dict[str, float] = field(default_factory=dict)
    _keys: set[str] = field(default_factory=set)

    async def vectors(self, texts: Sequence[str]) -> Vectors:
        if self.task.embedder is None:  # N-grams are quicker to compute than to store.
            return await self.task.vectors(texts)
        kept = self.kept.setdefault(EMBEDDINGS, {})
        new = [text for text in dict.fromkeys(texts) if text not in kept]
        kept.update(zip(new, await self.task.vectors(new), strict=True))
        return np.array([kept[text] for text in texts], dtype=np.float32)

    async def inputs(self, texts: Sequence[str], labels: Sequence[str]) -> list[Input]:
        pairs = zip(texts, await self.vectors(texts), strict=True)
        return [Input(text, labels, vector) for text, vector in pairs]

    async def measure(self, signal: Signal, input: Input) -> Vectors:
        if signal.name not in input.measures and (signal.cost or signal.asks):
            read = partial(measured, signal, input)
            input.measures[signal.name] = await self._once(
                signal.asks, input.text, signal.cost, read
            )
        return await measured(signal, input)

    async def rows(
        self, rows: Rows, signals: Collection[Signal], labels: Sequence[str], held: int, reads: int
    ) -> Rows:
        """With their measures. Rows are read in one fixed order, in which the held-out are last."""
        gated, order = self.task.settings.none_of_these, rows.distinct.tolist()
        inputs = await self.inputs([*rows.texts, *gate.UNRELATED], labels)
        own, free = list(range(rows.count, len(rows.texts))), len(order) - held
        unrelated = list(range(len(rows.texts), len(inputs)))
        takes_ids = self.engine and self.engine.takes_ids and not self.engine.decider
        signals = [one for one in signals if takes_ids or not isinstance(one, Tokens)]
        learning, plain = (sum(s.cost for s in signals if s.learns is one) for one in (True, False))
        taught, weighed = shares(
            reads, free, len(own) + gated * len(unrelated), learning, plain + gated
        )

        def rows_for(signal: Signal) -> list[int]:
            if not signal.learns:
                return order[:weighed] if signal.cost else list(range(rows.count))
            if not signal.cost:
                return list(range(len(inputs)))
            return [*own, *unrelated * gated, *order[:taught], *order[free:]] if taught else []

        plan = [(signal, some) for signal in signals if (some := rows_for(signal))]
        self.bar.total = sum(one.cost * len(some) for one, some in plan) + gated * weighed
        measures = {}
        for signal, some in plan:
            table = await _table(partial(self.measure, signal), inputs, some)
            measures[signal.name] = table[: len(rows.texts)]
            if signal.learns and signal not in self.task.own and not np.isnan(table[-1]).any():
                self.floors[signal.name] = gate.floor_of(table[unrelated])
        if gated and weighed:
            asked = partial(self._fits, {rows.texts[row]: int(rows.truth[row]) for row in order})
            measures[gate.FITS] = (await _table(asked, inputs, order[:weighed]))[: len(rows.texts)]
        return replace(rows, measures=measures)

    def check_lengths(self, signals: Collection[Signal], texts: Sequence[str], what: str) -> None:
        """Name the first text that the context cannot hold beside the question."""
        if not (engine := self.engine) or not engine.takes_ids or engine.decider:
            return
        prompts = [
            one.prompt for one in signals if hasattr(one, "prompt") and one not in self.task.own
        ]

        def length(text: str) -> int:
            return max(len(prompt(engine, text).token_ids) for prompt in prompts)

        # A text has no more tokens than bytes.
        room = engine.context_length - length("") - _SPARE_TOKENS
        for number, text in enumerate(texts, 1):
            concurrency.may_stop()
            try:
                if len(text.encode()) > room:
                    engine.renderer.check_fits(length(text) + _SPARE_TOKENS // 4)
            except ContextOverflowError as error:
                raise ContextOverflowError(f"{what} {number} ({text[:40]!r}…): {error}") from None

    def worth_keeping(self, texts: Collection[str]) -> Kept:
        """Of these texts, without what was read for questions that are no longer asked."""
        return {
            key: {text: row for text, row in rows.items() if text in texts}
            for key, rows in self.kept.items()
            if key == EMBEDDINGS or key in self._keys or not self._keys
        }

    async def _fits(self, truth: dict[str, int], input: Input) -> Vectors:
        """The model's yes or no to an example's own label. One labelled None is not asked about."""
        options = self.task.labels.options
        if truth[input.text] == len(options):
            return np.zeros(1, dtype=np.float32)
        option = options[truth[input.text]]

        async def read() -> Vectors:
            odds, _ = await gate.fits(Reader(await self.task.source.aget()), input.text, option)
            return np.array([odds], dtype=np.float32)

        return await self._once(gate.question_about(option), input.text, 1, read)

    async def _once(
        self, asks: str | None, text: str, cost: int, read: Callable[[], Awaitable[Vectors]]
    ) -> Vectors:
        kept = {}
        if asks is not None:
            self._keys.add(key := key_of(asks, self.engine.precision if self.engine else None))
            kept = self.kept.setdefault(key, {})
        if text not in kept:
            kept[text] = await read()
            self.reads += cost
        self.bar.update(cost)
        return kept[text]


async def _table(
    measure: Callable[[Input], Awaitable[Vectors]], inputs: Sequence[Input], rows: list[int]
) -> Vectors:
    found: list[Vectors] = []
    for start in range(0, len(rows), _AT_ONCE):
        found += await concurrency.gather(
            measure(inputs[r]) for r in rows[start : start + _AT_ONCE]
        )
    table = np.full((len(inputs), len(found[0])), np.nan, dtype=np.float32)
    table[rows] = found
    return table
