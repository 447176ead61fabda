"""A scripted engine over a byte vocabulary, for pure logic and injected faults."""

import math
import zlib
from functools import cache

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from pickcite.engines import Delta, Engine, Reading, Usage
from pickcite.prompts import Renderer
from pickcite.prompts.vocabulary import HubVocabulary


@cache
def byte_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({character: i for i, character in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


@cache
def byte_vocabulary():
    return HubVocabulary(byte_tokenizer())


def template(messages, tools, kwargs):
    def text(content):
        return content if isinstance(content, str) else "".join(part["text"] for part in content)

    turns = "".join(f"<|start|>{m['role']}\n{text(m['content'])}<|end|>\n" for m in messages)
    return turns + "<|start|>assistant\n" + kwargs.get("suffix", "")


class FakeEngine(Engine):
    """`weigh(prompt, reply)` is a label's weight. `replies` are generated one after another."""

    def __init__(self, weigh=lambda prompt, reply: 1.0, replies=(), finish="stop", context=100_000):
        super().__init__("fake", Renderer(template, byte_vocabulary(), context))
        self.weigh, self.replies, self.finish = weigh, list(replies), finish
        self.prompts, self.read_prompts = [], []

    async def _read(self, reads, scheduling):
        decode, readings = byte_vocabulary().decode, []
        self.read_prompts += dict.fromkeys(decode(read.prompt.token_ids) for read in reads)
        for read in reads:
            prompt = decode(read.prompt.token_ids)
            weights = [self.weigh(prompt, decode([*read.reply, label])) for label in read.labels]
            # A lone label is weighed against all the other tokens, which have a weight of 9.
            # Weights that come to less than 1 are probabilities.
            total = max(1, sum(weights) + 9 * (len(weights) == 1))
            logprobs = tuple(math.log(weight / total) for weight in weights)
            readings.append(Reading(logprobs, read.labels[0], Usage(len(prompt), 1)))
        return readings

    async def _generate(self, prompt, sampling, constraint, scheduling):
        self.prompts.append(byte_vocabulary().decode(prompt.token_ids))
        reply = self.replies.pop(0)
        for piece in reply:
            yield Delta(piece)
        yield Delta("", (), self.finish, Usage(len(prompt.token_ids), len(reply)))

    def _close(self):
        pass


def prefers(choose):
    """Weights that favour the label `choose(input_text)`, or none if that is None."""

    def weigh(prompt, reply):
        wanted = choose(prompt.rpartition('Input: "')[2].partition('"<|end|>')[0])
        return 50.0 if wanted and f'{wanted}"}}'.startswith(reply.partition(': "')[2]) else 1.0

    return weigh


def by_last_character(prompt, reply):
    """A model whose next token depends on a text's last character, but that cannot name it."""
    if "one word" not in prompt:
        return 1.0
    text = prompt.rpartition('"<|end|>')[0]
    return (
        1 + zlib.crc32((text[-1] + reply).encode()) % 50 + zlib.crc32((text + reply).encode()) % 5
    )
