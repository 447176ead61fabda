"""Fitting for several labels an input: each label is a yes or no, and all share the weights."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from tqdm.auto import tqdm

from pickcite.decisions.fitting.budget import Budget, shares
from pickcite.decisions.fitting.examples import Examples, identity
from pickcite.decisions.fitting.fit import read_all
from pickcite.decisions.fitting.head import Head, label_text
from pickcite.decisions.fitting.outcomes import Outcome
from pickcite.decisions.fitting.pool import EMBEDDINGS, NAMES, NGRAMS, TOKENS
from pickcite.decisions.fitting.pooling import Floats, Indices
from pickcite.decisions.fitting.reads import Kept, Reads
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.fitting.tokens import TokenHead, read_tokens
from pickcite.decisions.fitting.training import table
from pickcite.decisions.fitting.weighing import Weighing, out_of_fold
from pickcite.decisions.reads.questions import Question
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Embed, Vectors
from pickcite.workers import interruptibly

Applies = Callable[[str], Awaitable[list[float]]]
"""Asks the model for the probability that each label applies to a text."""

# A weight is never negative, so a leaning either way has a constant signal of its own.
_LEANINGS = {"more": 1.0, "fewer": -1.0}
_TOPIC = "What is the input about?"
_SUREST = 1e-5


@dataclass(frozen=True)
class MultiFitted:
    head: Head
    tokens: TokenHead | None
    weights: Mapping[str, float]

    async def probabilities(
        self, source: EngineSource, applies: Applies, text: str, vector: Vectors
    ) -> list[float]:
        signals: dict[str, Floats | float] = dict(_LEANINGS)
        signals[EMBEDDINGS] = signals[NGRAMS] = self.head.scores(vector)
        if self.tokens:
            signals[TOKENS] = self.tokens.scores(
                await read_tokens(await source.aget(), _TOPIC, text)
            )
        if NAMES in self.weights:
            signals[NAMES] = _log_odds(await applies(text))
        return list(expit(sum(w * signals[name] for name, w in self.weights.items())).tolist())


@dataclass(frozen=True)
class MultiFit:
    source: EngineSource
    question: Question
    """Its options are the labels."""
    applies: Applies
    embed: Embed | None
    kept: Kept

    async def run(
        self, texts: list[str], truth: Indices, budget: Budget, progress: bool
    ) -> tuple[MultiFitted, FitReport]:
        budget.held_out(len(set(map(identity, texts))), self.embed is not None)
        labels = list(map(label_text, self.question.options))
        vectors = await interruptibly(lambda: self.kept.vectorized(texts + labels, self.embed))
        examples = Examples(texts, truth, vectors[: len(texts)])
        tokens, said, count = await self._read(examples, labels, budget.max_reads, progress)
        fitted, report = await interruptibly(
            lambda: self._train(examples, labels, vectors[len(texts) :], tokens, said)
        )
        report.reads = count
        return fitted, report

    async def _read(
        self, examples: Examples, labels: list[str], reads: int, progress: bool
    ) -> tuple[dict[str, Vectors], dict[str, Vectors], int]:
        if not reads:
            return {}, {}, 0
        engine, ordered = await self.source.aget(), [examples.texts[r] for r in examples.distinct]
        overhead = len(labels) if engine.takes_ids and not engine.decider else None
        probed, named = shares(reads, len(ordered), overhead, len(labels))
        texts = [*labels, *ordered[:probed]] if probed else []
        with tqdm(total=len(texts) + named, desc="fit", unit="read", disable=not progress) as bar:
            topic = Question("choice", _TOPIC, self.question.options)
            model = Reads(engine, topic, kept=self.kept, advance=bar.update)
            await interruptibly(lambda: model.check_lengths(examples.texts, "Example"))
            tokens, once = await read_all(model.tokens, texts), model.count
            said = await read_all(
                lambda text: model.once(self.question, text, lambda: self.applies(text)),
                ordered[:named],
            )
        self.kept.keep_only({*examples.texts, *labels}, model.shelves)
        return tokens, said, once + (model.count - once) * len(labels)

    def _train(
        self,
        examples: Examples,
        labels: list[str],
        label_vectors: Vectors,
        tokens: Mapping[str, Vectors],
        said: Mapping[str, Vectors],
    ) -> tuple[MultiFitted, FitReport]:
        head, scores = out_of_fold(Head.fit, examples.vectors, examples, label_vectors)
        odds, token_head = {EMBEDDINGS if self.embed else NGRAMS: scores}, None
        odds |= {name: np.full_like(scores, value) for name, value in _LEANINGS.items()}
        if tokens:
            reads, own = table(tokens, examples.texts), table(tokens, labels)
            token_head, odds[TOKENS] = out_of_fold(TokenHead.fit, reads, examples, own)
        if said:
            odds[NAMES] = _log_odds(table(said, examples.texts))
        rows = examples.distinct
        pairs = {name: np.outer(one[rows], [-0.5, 0.5]).astype(float) for name, one in odds.items()}
        weighing = Weighing(pairs, examples.truth[rows].ravel())
        weighing.learn()
        weights = weighing.full or weighing.quick
        fitted = MultiFitted(head, token_head if TOKENS in weights else None, weights)
        return fitted, self._report(weighing, weights, len(examples))

    def _report(self, weighing: Weighing, weights: Mapping[str, float], count: int) -> FitReport:
        def named(name: str) -> str:
            return " + ".join(one for one in name.split(" + ") if one not in _LEANINGS)

        options, places, outcomes = self.question.options, weighing.rows_with(weights), []
        for place, logs in zip(places, weighing.logs(weights, places), strict=True):
            sides = (f"not {(name := options[place % len(options)].name)}", name)
            label, predicted = sides[weighing.truth[place]], sides[logs.argmax()]
            outcomes.append(
                Outcome(label=label, predicted=predicted, confidence=np.exp(logs.max()))
            )
        return FitReport(
            examples=count,
            compared=[c.model_copy(update={"name": named(c.name)}) for c in weighing.compared],
            chosen=named(weighing.chosen),
            notes=["The measures count a yes or no for each label of each example."],
            outcomes=outcomes,
            threshold=0.0,
        )


def _log_odds(probabilities: Vectors | list[float]) -> Floats:
    clipped = np.clip(np.asarray(probabilities, dtype=np.float64), _SUREST, 1 - _SUREST)
    return np.asarray(np.log(clipped / (1 - clipped)))
