"""Reads and generation as forward passes, one request's step at a time."""

import asyncio
import gc
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

import torch
import xgrammar
from pydantic import BaseModel, ConfigDict, Field
from tokenizers.decoders import DecodeStream
from transformers import AutoModelForCausalLM, PreTrainedConfig

from pickcite.engines.base import Engine
from pickcite.engines.cpu.sizing import has_native_bfloat16
from pickcite.engines.protocols import ReadProtocol
from pickcite.engines.requests import (
    Constraint,
    Delta,
    FinishReason,
    Read,
    Reading,
    Sampling,
    Scheduling,
    Usage,
    naming_bad_options,
)
from pickcite.engines.schemas.grammar import to_grammar
from pickcite.engines.stops import Stops
from pickcite.engines.transformers.prefixes import Cached, Prefixes, check_layers
from pickcite.engines.transformers.sampler import Sampler
from pickcite.errors import EngineError, InputError, PickciteError, UnsupportedError
from pickcite.prompts import Renderer, TokenizedPrompt
from pickcite.prompts.hub_template import HubTemplate
from pickcite.prompts.vocabulary import HubVocabulary

T = TypeVar("T")


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dtype: str = "auto"
    device: str | None = None
    max_model_len: int | None = Field(default=None, ge=2)
    chat_template: str | None = None
    revision: str | None = None
    trust_remote_code: bool = False


class TransformersEngine(Engine):
    def __init__(self, model: str, options: dict[str, Any]) -> None:
        with naming_bad_options(_Options):
            given = _Options(**options)
        hub = given.model_dump(include={"revision", "trust_remote_code"})
        template = HubTemplate.named(model, given.chat_template, hub)
        vocabulary = HubVocabulary.of(template.tokenizer)
        self._protocol = ReadProtocol.of(model, PreTrainedConfig.get_config_dict(model, **hub)[0])
        weights = _load(model, given, hub)
        self._tokenizer, self._config = template.tokenizer, weights.config.get_text_config()
        context = given.max_model_len or self._config.max_position_embeddings
        super().__init__(model, Renderer(template, vocabulary, context))
        ends = weights.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self._ends = sorted(set(ends) - {None})
        self.decider = self._protocol.winnow.on(self) if self._protocol.winnow else None
        self._prefixes = Prefixes(weights)
        self._thread = ThreadPoolExecutor(1, "pickcite-engine")
        self.precision = dtype = str(weights.dtype).removeprefix("torch.")
        self.summary = f"transformers, {weights.device}, {dtype}, context of {context:,} tokens"

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        self._protocol.check()
        readings = []
        for read in reads:
            ids = [*read.prompt.token_ids, *read.reply]
            self._check([*ids, *read.labels], scheduling)
            _, logits, usage = await self._prefill(ids)
            logprobs = tuple(logits.log_softmax(-1)[list(read.labels)].tolist())
            readings.append(Reading(logprobs, int(logits.argmax()), usage + Usage(0, 1)))
        return readings

    async def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        ids = list(prompt.token_ids)
        self._check([*ids, *sampling.logit_bias], scheduling)
        grammar = None if constraint is None else await self._run(self._compile, constraint)
        sampler, stops = Sampler(sampling, ids, grammar), Stops(sampling.stop or [])
        decoder = DecodeStream(ids[-8:], skip_special_tokens=True)
        sequence, logits, usage = await self._prefill(ids)
        for count in range(1, sampling.max_tokens + 1):
            ids.append(token := await self._run(sampler.draw, logits))
            reason: FinishReason | None = "length" if count == sampling.max_tokens else None
            if token in self._ends:
                text, reason = "", "stop"
            else:
                text = stops.feed(decoder.step(self._tokenizer.backend_tokenizer, token) or "")
            if reason := "stop_string" if stops.found else reason:
                yield Delta(text + stops.held, (token,), reason, usage + Usage(0, count))
                return
            yield Delta(text, (token,))
            logits = await self._run(lambda: self._prefixes.advance(sequence, ids))

    async def _prefill(self, ids: list[int]) -> tuple[Cached, torch.Tensor, Usage]:
        def begin() -> tuple[Cached, int, torch.Tensor]:
            sequence = self._prefixes.start(ids)
            return sequence, len(sequence.token_ids), self._prefixes.advance(sequence, ids)

        sequence, cached, logits = await self._run(begin)
        while len(sequence.token_ids) < len(ids):
            logits = await self._run(lambda: self._prefixes.advance(sequence, ids))
        return sequence, logits, Usage(len(ids), 0, cached, len(ids) - cached)

    async def _run(self, step: Callable[..., T], *arguments: Any) -> T:
        def checked() -> T:
            self._check_open()
            return step(*arguments)

        try:
            return await asyncio.wrap_future(self._thread.submit(checked))
        except PickciteError:
            raise
        except Exception as error:
            self._check_open()
            raise EngineError(f"transformers failed: {error!r}") from error

    def _check(self, token_ids: Iterable[int], scheduling: Scheduling) -> None:
        if scheduling != Scheduling():
            raise UnsupportedError("The transformers engine takes no lora and no priority.")
        if not all(0 <= id_ < self._config.vocab_size for id_ in token_ids):
            raise InputError(f"A token id is outside the vocabulary of {self._config.vocab_size}.")

    def _compile(self, constraint: str | dict[str, Any]) -> xgrammar.CompiledGrammar:
        grammar = to_grammar(constraint, self.grammar_backend)
        try:
            return self._compiler.compile_grammar(grammar)
        except RuntimeError as error:
            raise InputError(f"xgrammar refused the grammar: {error}") from error

    @cached_property
    def _compiler(self) -> xgrammar.GrammarCompiler:
        size = self._config.vocab_size
        info = xgrammar.TokenizerInfo.from_huggingface(
            self._tokenizer, vocab_size=size, stop_token_ids=self._ends
        )
        # Blanked, or xgrammar 0.2.9 would take special tokens for text.
        special = {i for i, token in self._tokenizer.added_tokens_decoder.items() if token.special}
        texts = {i: text for text, i in self._tokenizer.get_vocab().items() if i not in special}
        plain = xgrammar.TokenizerInfo.from_vocab_and_metadata(
            [texts.get(id_, "") for id_ in range(size)], info.dump_metadata()
        )
        return xgrammar.GrammarCompiler(plain, cache_limit_bytes=2**28)

    def _close(self) -> None:
        self._thread.shutdown()
        vars(self).pop("_prefixes", None)
        gc.collect()


def _load(model: str, given: _Options, hub: dict[str, Any]) -> Any:
    device = given.device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    emulated = given.dtype == "auto" and str(device) == "cpu" and not has_native_bfloat16()
    try:
        weights: Any = AutoModelForCausalLM.from_pretrained(
            model, dtype="float32" if emulated else given.dtype, **hub
        )
        weights.to(device)
    except Exception as error:
        raise EngineError(f"transformers could not load {model}: {error}") from error
    check_layers(weights.config)
    return weights
