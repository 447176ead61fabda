"""llama.cpp's `/completion`, which takes token ids and GBNF. All else comes from the GGUF file."""

import math
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from pickcite import concurrency
from pickcite.engines.requests import Constraint, Delta, Read, Reading, Sampling, Scheduling, Usage
from pickcite.engines.schemas.grammar import to_grammar
from pickcite.engines.server.discovery import Card, Wishes, find_model
from pickcite.engines.server.engine import ServerEngine, precision_of, small_seed
from pickcite.engines.server.llama_cpp_vocabulary import GgufVocabulary
from pickcite.engines.server.session import Session
from pickcite.errors import EngineError, InputError, UnsupportedError
from pickcite.prompts import Renderer, TokenizedPrompt
from pickcite.prompts.hub_template import HubTemplate

_ROUTE = "/completion"
# Listing this many of the likeliest tokens costs far less than a second request.
_LISTED = 1024
# Under these, only the biased tokens are drawn from, the anchor first, and none underflows.
_BIAS, _ANCHOR_BIAS, _FLATTENED = 1000.0, 1150.0, 4.0
_LOWEST = -200.0
# Its own command line may have switched these on.
_PLAIN = {"mirostat": 0, "dynatemp_range": 0, "ignore_eos": False, "cache_prompt": True}
_ROOT = re.compile(r"(?m)^\s*root\s*::=")
_ONLY = "~"


class _Props(BaseModel):
    context: int = Field(validation_alias=AliasPath("default_generation_settings", "n_ctx"))
    model_path: str = ""
    chat_template: str
    chat_template_tool_use: str | None = None
    bos_token: str = ""
    eos_token: str = ""


class _Tokens(BaseModel):
    tokens: list[Any]


class _Listed(BaseModel):
    id: int
    logprob: float | None = None
    prob: float = 0.0


class _Position(_Listed):
    top_logprobs: list[_Listed] = Field(default_factory=list)
    top_probs: list[_Listed] = Field(default_factory=list)


class _Completion(BaseModel):
    content: str = ""
    tokens: list[int] = Field(default_factory=list)
    stop: bool = False
    stop_type: str = ""
    tokens_evaluated: int = 0
    tokens_predicted: int = 0
    cached: int | None = Field(default=None, validation_alias=AliasPath("timings", "cache_n"))
    completion_probabilities: list[_Position] = Field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return Usage(self.tokens_evaluated, self.tokens_predicted, self.cached, None)


def props_route(card: Card) -> str:
    """With the model's name, for a server that has several and loads them on demand."""
    return f"/props?model={quote(card.id, safe='')}"


class LlamaCppServer(ServerEngine):
    kind = "llama.cpp"
    grammar_backend = "gbnf"

    def __init__(self, session: Session, card: Card, wishes: Wishes, given: object) -> None:
        wishes.refuse("llama.cpp's GGUF file", "tokenizer")
        props = session.parse(_Props, given)
        meta = card.meta or concurrency.run(find_model(session, card.id)).meta or {}
        if "n_vocab" not in meta:
            raise EngineError(f"{session.url} does not say the size of {card.id}'s vocabulary.")

        def tokenize(body: dict[str, Any]) -> list[Any]:
            reply = session.json_now("/tokenize", {"model": card.id, **body})
            return session.parse(_Tokens, reply).tokens

        self._vocabulary = GgufVocabulary(tokenize, meta["n_vocab"])
        own = {"default": props.chat_template}
        own |= {"tool_use": props.chat_template_tool_use} if props.chat_template_tool_use else {}
        ends = props.model_dump(include={"bos_token", "eos_token"})
        template = HubTemplate.alone(wishes.chat_template or own, **ends)
        context = wishes.context(props.context) or props.context
        file = PureWindowsPath(props.model_path).name  # Either kind of separator.
        protocol = wishes.read_protocol(file or card.id, {})
        super().__init__(session, card.id, Renderer(template, self._vocabulary, context), protocol)
        self.origin, self.precision = file or card.id, precision_of(meta.get("ftype"))
        [self._anchor] = self._vocabulary.by_bytes(b".")
        self._parsed: set[int] | None = None
        """The grammars that were tried, on a build that writes freely under one it cannot parse."""
        self._try_a_grammar("A gateway must pass the field `grammar` on.")
        try:
            concurrency.run(self._complete([self._anchor], {"grammar": "root ::= (("}))
            self._parsed = set()
        except InputError:
            pass

    async def _readings(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        for read in reads:
            self._check([*read.prompt.token_ids, *read.reply, *read.labels], scheduling)
        # Its slots share no cache, so reads that ran side by side would each compute their prefix.
        async with self._session.alone:
            return [await self._reading(read) for read in reads]

    async def _reading(self, read: Read) -> Reading:
        """It lists only the likeliest tokens. The others' odds are read against an anchor's."""
        ids = [*read.prompt.token_ids, *read.reply]
        # The anchor is drawn, since a token that is half a character would come with no list.
        drawn, usage = await self._position(ids, {self._anchor: _BIAS}, _LISTED)
        found = {one.id: _at_least(one.logprob) for one in (drawn, *drawn.top_logprobs)}
        bound = _at_least(drawn.top_logprobs[-1].logprob)
        missing = set(read.labels) - found.keys()
        if max(found.get(label, bound) for label in read.labels) - bound >= read.negligible:
            found |= dict.fromkeys(missing, bound)
        elif missing:
            biases = dict.fromkeys(missing, _BIAS) | {self._anchor: _ANCHOR_BIAS}
            second, _ = await self._position(ids, biases, len(biases), post_sampling_probs=True)
            base = found[self._anchor] + _ANCHOR_BIAS - _BIAS
            for one in second.top_probs:
                found.setdefault(one.id, base + _FLATTENED * math.log(one.prob / second.prob))
        logprobs = tuple(found.get(label, _LOWEST) for label in read.labels)
        return Reading(logprobs, drawn.top_logprobs[0].id, usage)

    async def _position(
        self, ids: list[int], biases: Mapping[int, float], listed: int, **options: Any
    ) -> tuple[_Position, Usage]:
        options |= {"temperature": _FLATTENED, "logit_bias": [*biases.items()], "n_probs": listed}
        reply = await self._complete(ids, options)
        if not (found := reply.completion_probabilities) or found[0].id != self._anchor:
            raise UnsupportedError(f"{self.address} did not return the tokens' probabilities.")
        return found[0], reply.usage

    async def _complete(self, ids: list[int], options: dict[str, Any]) -> _Completion:
        body = {"model": self.model, "prompt": ids, "n_predict": 1, "samplers": ["temperature"]}
        return self._session.parse(
            _Completion, await self._session.json(_ROUTE, body | _PLAIN | options)
        )

    def _request(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> dict[str, Any]:
        self._check([*prompt.token_ids, *sampling.logit_bias], scheduling)
        alike = {"temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty"}
        return {
            **_PLAIN,
            **sampling.model_dump(include=alike),
            "model": self.model,
            "prompt": prompt.token_ids,
            "n_predict": sampling.max_tokens,
            "samplers": ["penalties", "temperature", "min_p", "top_k", "top_p"],
            "top_k": max(0, sampling.top_k),
            "repeat_penalty": sampling.repetition_penalty,
            "logit_bias": [*sampling.logit_bias.items()],
            "seed": small_seed(sampling),
            "grammar": "" if constraint is None else to_grammar(constraint, self.grammar_backend),
            "stream": True,
        }

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        await self._check_parses(body["grammar"], body["prompt"])
        count = 0
        async with aclosing(self._session.events(_ROUTE, body)) as events:
            async for event in events:
                piece = self._session.parse(_Completion, event)
                ids = piece.tokens
                if piece.tokens_predicted > count + len(ids):
                    # It sends no event for a token that ends inside a character.
                    unsent = piece.content.encode().removesuffix(self._vocabulary.spelling(ids))
                    ids = [*self._vocabulary.by_bytes(unsent), *ids]
                count = piece.tokens_predicted
                if not piece.stop:
                    yield Delta(piece.content, tuple(ids))
                elif piece.stop_type == "limit":
                    yield Delta(piece.content, tuple(ids), "length", piece.usage)
                else:
                    yield Delta(piece.content, tuple(ids), "stop", piece.usage)

    async def _check_parses(self, grammar: str, ids: list[int]) -> None:
        """With its rules under a root that admits one sign. The prompt then stays cached."""
        if not grammar or self._parsed is None or hash(grammar) in self._parsed:
            return
        tried = _ROOT.sub(f'\nroot ::= "{_ONLY}"\nunused-root ::=', grammar, count=1)
        options = {"grammar": tried, "temperature": 0, "logit_bias": [(self._anchor, _BIAS)]}
        if (await self._complete(ids, options)).content != _ONLY:
            raise InputError(f"llama.cpp cannot parse this grammar: {grammar!r:.200}.")
        self._parsed.add(hash(grammar))

    def _check(self, token_ids: list[int], scheduling: Scheduling) -> None:
        if scheduling != Scheduling():
            raise UnsupportedError("llama.cpp takes no priority, and its lora is set at its start.")
        if min(token_ids) < 0 or max(token_ids) >= self._vocabulary.size:
            raise InputError(f"A token id is outside the vocabulary of {self._vocabulary.size}.")


def _at_least(logprob: float | None) -> float:
    return _LOWEST if logprob is None else max(logprob, _LOWEST)
