"""One request to the model about one part, and the ways in which its reply is read."""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from statistics import fmean

from pickcite.decisions import Reader
from pickcite.decisions.reads import trie
from pickcite.decisions.reads.probe import no_thinking, reply_start
from pickcite.decisions.reads.reader import likeliest
from pickcite.engines import Delta, Read, Reading, Sampling, Usage
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.tokenized import shared_length

# Nearer to 0 or to 1 than this, a probability at 32 bits is rounding.
_SURE = 1e-7


@dataclass
class Request:
    """Each `opening` is how the reply begins, written for the model."""

    reader: Reader
    prompt: TokenizedPrompt
    usage: Usage = Usage()

    @classmethod
    def of(cls, reader: Reader, content: str) -> "Request":
        engine, arguments = reader.engine, no_thinking(reader.chat_template_kwargs)
        prompt = engine.render(
            [{"role": "user", "content": content}], chat_template_kwargs=arguments
        )
        return cls(reader, reply_start(engine).reached_from(prompt))

    async def write(self, opening: str, grammar: str, most: int) -> AsyncGenerator[Delta, None]:
        prompt = self.prompt.extended(self._spelt(opening) if opening else ())
        stream = self.reader.engine.agenerate(
            prompt, Sampling(max_tokens=most), constraint=grammar, scheduling=self.reader.scheduling
        )
        async with aclosing(stream):
            async for delta in stream:
                self.usage += delta.usage
                yield delta

    async def likelihood(self, opening: str, text: str, then: str = "") -> float:
        """The log-odds of the text's average token, with no grammar to force it.

        A last token that would be one with what comes `then` is left out, as "." is before '",'.
        """
        start, [own, longer] = await asyncio.to_thread(self._after, opening, [text, text + then])
        tokens = own[: max(start + 1, shared_length(own, longer))]
        reads = [Read(self.prompt, (tokens[at],), tokens[:at]) for at in range(start, len(tokens))]
        return _log_odds(fmean(one.logprobs[0] for one in await self._read(reads)))

    async def share(self, opening: str, labels: Sequence[str], own: int) -> float:
        """The log-odds of one label among them all."""
        start, spelt = await asyncio.to_thread(self._after, opening, labels)
        on_its_way = [
            branch
            for branch in trie.branches(spelt, start)
            if any(own in members for members in branch.labels_by_token.values())
        ]
        reads = [Read(self.prompt, (*one.labels_by_token,), one.reply) for one in on_its_way]
        logprobs = [reading.logprobs for reading in await self._read(reads)]
        probabilities, _ = trie.label_probabilities(len(labels), on_its_way, logprobs)
        return _log_odds(math.log(max(probabilities[own], _SURE)))

    async def choice(self, opening: str, labels: Sequence[str]) -> int:
        _, spelt = await asyncio.to_thread(self._after, opening, labels)
        found, usage = await likeliest(
            self.reader.engine, self.prompt, spelt, self.reader.scheduling
        )
        self.usage += usage
        return found

    async def _read(self, reads: Sequence[Read]) -> list[Reading]:
        readings = await self.reader.engine.aread(reads, self.reader.scheduling)
        self.usage = sum((reading.usage for reading in readings), self.usage)
        return readings

    def _after(self, opening: str, texts: Sequence[str]) -> tuple[int, list[tuple[int, ...]]]:
        """Where the texts' own tokens start, as one can merge with the opening's last."""
        before, spelt = self._spelt(opening), [self._spelt(opening + text) for text in texts]
        return min(shared_length(before, one) for one in spelt), spelt

    def _spelt(self, reply: str) -> tuple[int, ...]:
        return reply_start(self.reader.engine).spelt(reply)


def _log_odds(logprob: float) -> float:
    probability = min(max(math.exp(logprob), _SURE), 1 - _SURE)
    return math.log(probability / (1 - probability))
