"""A reply that we and the model write in turns: we write the format, and it makes each choice."""

import asyncio
import json
import math
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

from pickcite.decisions.reads import trie
from pickcite.engines import Delta, Engine, Read, Reading, Sampling, Scheduling, Usage
from pickcite.engines.requests import Constraint
from pickcite.engines.schemas import json_grammar
from pickcite.engines.schemas.references import Schema
from pickcite.engines.schemas.spelling import ONE_LINE, Spelling
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.tokenized import shared_length

_Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Inclination:
    """Whether the model calls a tool."""

    probability: float
    likeliest: bool
    """Whether nothing else is likelier, so that it would call if left alone."""

    def calls(self, none_above: float | None) -> bool:
        return self.likeliest if none_above is None else 1 - self.probability <= none_above


class CallDraft:
    def __init__(
        self, engine: Engine, prompt: TokenizedPrompt, sampling: Sampling, scheduling: Scheduling
    ) -> None:
        self.prompt = prompt
        self.text = ""
        """The reply so far. Whatever in it is not the format's own has been hidden."""
        self.usage = Usage()
        self.finish_reason = "stop"
        """Of the last stretch that the model wrote."""
        self.tokens_left = sampling.max_tokens
        self.vocabulary = engine.renderer.vocabulary
        self._engine, self._sampling, self._scheduling = engine, sampling, scheduling

    async def weigh(self, continuations: Sequence[str]) -> list[float]:
        """The probability of each, given that the reply goes on with one of them."""
        if len(continuations) == 1:
            return [1.0]
        labels = [self._tokens(self.text + text) for text in continuations]
        branches = trie.branches(labels, shared_length(list(min(labels)), list(max(labels))))
        readings = await self._read([(b.reply, tuple(b.labels_by_token)) for b in branches])
        return trie.label_probabilities(len(labels), branches, [r.logprobs for r in readings])[0]

    async def inclination(self, opening: str, instead: str = "") -> tuple[Inclination, str]:
        """Whether the reply goes on with `opening`, read where that parts from `instead`.

        A model may space its call otherwise than the template, or announce it with a control
        token. So this also gives the opening as the model would write it.
        """
        tokens, decode = self._tokens(self.text + opening), self.vocabulary.decode
        start = shared_length(list(tokens), list(self._tokens(self.text + instead)))
        before, path, rest = tokens[:start], self._telling(tokens[start:]), decode(tokens[start:])
        probability, likeliest, top = await self._follow(before, path)
        if not likeliest and (mark := tuple(dropwhile(self._blank, path))):
            leads = self._blank(top) or (not instead and self._control(top))
            lead = () if top == mark[0] else (top,) if leads else None
            if lead is not None and lead + mark != path:
                more, likeliest, _ = await self._follow(before, lead + mark)
                probability += more
                if likeliest and opening.endswith(rest):
                    opening = opening.removesuffix(rest) + decode(lead) + rest.lstrip()
        return Inclination(min(probability, 1.0), likeliest), opening

    async def aversion(self, header: str) -> Inclination:
        """Whether the reply does not go on with the header of an answer."""
        probability, likeliest, _ = await self._follow((), self._tokens(self.text + header))
        return Inclination(max(0.0, 1 - probability), not likeliest)

    def _telling(self, tokens: Sequence[int]) -> _Tokens:
        """The first tokens, up to a control token or a word, after which there is no doubt."""
        for count, token in enumerate(tokens, 1):
            if self._control(token) or re.search(r"\w", self.vocabulary.decode([token])):
                return tuple(tokens[:count])
        return tuple(tokens)

    async def json(
        self,
        schema: Mapping[str, Any],
        before: str = "",
        after: Sequence[str] = (),
        part: Schema | None = None,
        spelling: Spelling = ONE_LINE,
    ) -> AsyncGenerator[str, None]:
        """Write `before`, and stream the model's JSON. One of `after` will follow it."""
        # The last of `before` may share a token with the start of the value.
        lead = self.punctuation(self.vocabulary.decode(self._tokens(before)[-1:]))
        lead = lead if before.endswith(lead) else ""
        self.text += before.removesuffix(lead)
        backend, ends = self._engine.grammar_backend, [self.punctuation(text) for text in after]
        grammar: Constraint = dict(schema)
        if backend:
            grammar = await asyncio.to_thread(
                json_grammar, schema, backend, part=part, before=lead, after=ends, spelling=spelling
            )
        raw, written, shown = "", "", 0
        async with aclosing(self._generate(grammar, {"stop": None})) as stream:
            async for delta in stream:
                raw += delta.text
                written = spelling.unescaped(raw.lstrip()[len(lead.lstrip()) :])
                end = _json_end(written)
                if piece := written[shown:end]:
                    shown += len(piece)
                    yield piece
        # Only what follows the value was cut. A number at the very end may have gone on.
        if (end := _json_end(written)) and not written[end - 1 :].isdigit():
            self.finish_reason = "stop"
        self.text += lead + self.vocabulary.hide(spelling.escaped(written[:shown]))

    async def prose(self, until: str) -> AsyncGenerator[str, None]:
        """Stream the model's own words. If it writes `until`, that is the `finish_reason`."""
        shown = ""
        async with aclosing(self._until(until, {})) as stream:
            async for delta, whole in stream:
                if piece := delta.text if whole is None else whole[len(shown) :]:
                    shown += piece
                    yield piece

    async def value(self, until: str) -> str:
        """The text that the model writes before `until`."""
        async with aclosing(self._until(until, {"stop": None})) as stream:
            pieces = [(delta.text, whole) async for delta, whole in stream]
        if self.finish_reason == "until":
            self.finish_reason = "stop"
            return pieces[-1][1] or ""
        text = "".join(piece for piece, _ in pieces)
        self.text += self.vocabulary.hide(text)
        return text

    def punctuation(self, text: str) -> str:
        """The start of `text` that may share a token with the end of a value."""
        plain = self._telling(self._tokens(text))
        spelt = self.vocabulary.decode([token for token in plain if not self._control(token)])
        return re.split(r"\w", spelt)[0]

    async def _until(
        self, until: str, changes: Mapping[str, Any]
    ) -> AsyncGenerator[tuple[Delta, str | None], None]:
        """With the delta that completes `until` comes all the text before it."""
        wanted, ids, decode = self._tokens(until), list[int](), self.vocabulary.decode
        biases = {id_: bias for id_, bias in self._sampling.logit_bias.items() if id_ not in wanted}
        async with aclosing(self._generate(None, {"logit_bias": biases, **changes})) as stream:
            async for delta in stream:
                ids += delta.token_ids
                # By its ids, since the text leaves special tokens out.
                if until in decode(ids[-len(until.encode()) - len(delta.token_ids) :]):
                    whole = decode(ids).partition(until)[0]
                    self.text += self.vocabulary.hide(whole)
                    self.usage += Usage(0, 0 if delta.finish_reason else len(ids))
                    self.finish_reason = "until"
                    yield delta, whole
                    return
                yield delta, None

    async def _generate(
        self, grammar: Constraint, changes: Mapping[str, Any]
    ) -> AsyncGenerator[Delta, None]:
        self.finish_reason = "length"
        if self.tokens_left < 1:
            return
        stream = self._engine.agenerate(
            self.prompt.extended(self._tokens(self.text)),
            self._sampling.model_copy(update={"max_tokens": self.tokens_left, **changes}),
            constraint=grammar,
            scheduling=self._scheduling,
        )
        async with aclosing(stream):
            async for delta in stream:
                self.tokens_left -= len(delta.token_ids)
                if delta.finish_reason:
                    self.finish_reason = delta.finish_reason
                    self._count(delta.usage)
                yield delta

    async def _follow(self, before: _Tokens, path: _Tokens) -> tuple[float, bool, int]:
        """The path's probability, whether it is the likeliest, and the likeliest first token."""
        readings = await self._read([(before + path[:n], (t,)) for n, t in enumerate(path)])
        tops = tuple(reading.top_token for reading in readings)
        return math.exp(sum(reading.logprobs[0] for reading in readings)), tops == path, tops[0]

    async def _read(self, asked: Sequence[tuple[_Tokens, _Tokens]]) -> list[Reading]:
        reads = [Read(self.prompt, labels, reply) for reply, labels in asked]
        readings = await self._engine.aread(reads, self._scheduling)
        for reading in readings:
            self._count(reading.usage)
        return readings

    def _count(self, usage: Usage) -> None:
        """The prompt counts once. Later requests add only the tokens that they had to compute."""
        if self.usage.input_tokens:
            known = usage.cached_tokens
            cached = len(self.prompt.token_ids) if known is None else known
            usage = replace(usage, input_tokens=usage.input_tokens - cached, cached_tokens=0)
        self.usage += usage

    def _tokens(self, text: str) -> _Tokens:
        return tuple(self.vocabulary.encode_on(text))

    def _blank(self, token: int) -> bool:
        return not self.vocabulary.decode([token]).strip()

    def _control(self, token: int) -> bool:
        return self.vocabulary.decode([token]) in self.vocabulary.control_ids


def _json_end(text: str) -> int | None:
    """Where the value that `text` starts with ends."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text)[1]
    return None
