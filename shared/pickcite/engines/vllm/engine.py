"""Reads and generation as vLLM requests."""

import weakref
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from vllm import RequestOutput, SamplingParams
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams

from pickcite.engines.base import Engine
from pickcite.engines.checkpoints import outputs_key
from pickcite.engines.constants import with_kept
from pickcite.engines.cpu import LASTING
from pickcite.engines.protocols import ReadProtocol
from pickcite.engines.requests import (
    Constraint,
    Delta,
    Read,
    Reading,
    Sampling,
    Scheduling,
    Usage,
    finish_reason,
)
from pickcite.engines.schemas.grammar import to_grammar
from pickcite.engines.vllm.batch_loop import BatchLoop, EngineRequest
from pickcite.engines.vllm.config import check_names, check_readable, needs_warm_up, start
from pickcite.engines.vllm.core import Core
from pickcite.engines.vllm.isolation import for_workers
from pickcite.engines.vllm.rendering import renderer_of, tokenizer_of
from pickcite.errors import EngineError, InputError, PickciteError, UnsupportedError
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.hub_template import config_of
from pickcite.prompts.tokenized import shared_length

# What one request may ask for.
_MAX_LABELS = 256


class VllmEngine(Engine):
    def __init__(self, model: str, options: dict[str, Any]) -> None:
        chat_template = options.pop("chat_template", None)
        check_names(options)
        # What could not be used is refused before the weights load.
        ReadProtocol.of(model, config_of(model, options.get("revision")))
        tokenizer, vocabulary = tokenizer_of(model, options)
        try:
            with for_workers(options):
                self._loop = BatchLoop(lambda: Core(lambda: start(model, options)))
        except PickciteError:
            raise
        except Exception as error:
            raise EngineError(f"vLLM could not load {model}: {error}") from error
        weakref.finalize(self, self._loop.stop)
        self._config, theirs = self._loop.config, self._loop.renderer
        weights = self._config.model_config
        if weights.runner_type != "generate":
            self._loop.close()
            raise UnsupportedError(
                f"{model} cannot be read: it is a {weights.runner_type} model, with no "
                "next-token probabilities."
            )
        self._protocol = ReadProtocol.of(model, weights.hf_config.to_dict())
        renderer = renderer_of(
            *(tokenizer, vocabulary, chat_template, weights.max_model_len),
            lambda: theirs,
            takes_images=weights.is_multimodal_model,
        )
        super().__init__(model, renderer)
        self._key = outputs_key(self._config)
        self.cache_tokens = self._loop.cache_tokens
        self.grammar_backend = self._config.structured_outputs_config.backend
        self.decider = self._protocol.winnow.on(self) if self._protocol.winnow else None
        self.precision = weights.quantization or str(weights.dtype).removeprefix("torch.")

    @property
    def summary(self) -> str:
        device = self._config.device_config.device_type
        return f"{device}, {self.precision}, context of {self.context_length:,} tokens"

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        self._protocol.check()
        check_readable(self._config.model_config)
        if self._key and not scheduling.lora and any(read.is_constant for read in reads):
            return await with_kept(self._key, reads, lambda new: self._read_anew(new, scheduling))
        return await self._read_anew(reads, scheduling)

    async def _read_anew(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        if needs_warm_up(self._config.model_config):
            await self._prefill_shared(reads, scheduling)
        owners, requests = [], []
        for owner, read in enumerate(reads):
            for labels in read.label_groups(_MAX_LABELS):
                requests.append(
                    EngineRequest(read.prompt, read.reply, _read_params(labels, read.lasting))
                )
                owners.append(owner)
        logprobs: list[dict[int, float]] = [{} for _ in reads]
        tops, usages = [0] * len(reads), [Usage()] * len(reads)
        async with aclosing(self._loop.submit(requests, scheduling)) as outputs:
            async for index, output in outputs:
                owner, result = owners[index], output.outputs[0]
                assert result.logprobs is not None
                logprobs[owner] |= {id_: p.logprob for id_, p in result.logprobs[0].items()}
                tops[owner] = result.token_ids[0]
                usages[owner] += _usage(output, output_tokens=1)
        return [
            Reading(tuple(found[label] for label in read.labels), top, usage)
            for read, found, top, usage in zip(reads, logprobs, tops, usages, strict=True)
        ]

    async def _prefill_shared(self, reads: Sequence[Read], scheduling: Scheduling) -> None:
        prompts = [read.prompt.token_ids for read in reads]
        if len(prompts) < 2 or any(read.prompt.features for read in reads):
            return
        shared = shared_length(min(prompts), max(prompts))
        if shared >= self._config.cache_config.block_size:
            request = EngineRequest(TokenizedPrompt(prompts[0][:shared]), (), _read_params([0]))
            async for _ in self._loop.submit([request], scheduling):
                pass

    async def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        grammar = None if constraint is None else to_grammar(constraint, self.grammar_backend)
        request = EngineRequest(prompt, (), _generation_params(sampling, grammar))
        count = 0
        async with aclosing(self._loop.submit([request], scheduling)) as outputs:
            async for _, output in outputs:
                piece = output.outputs[0]
                count += len(piece.token_ids)
                usage = _usage(output, count) if output.finished else Usage()
                reason = finish_reason(piece.finish_reason, piece.stop_reason)
                yield Delta(piece.text, tuple(piece.token_ids), reason, usage)

    def _close(self) -> None:
        self._loop.close()


def _read_params(labels: list[int], lasting: int = 0) -> SamplingParams:
    return SamplingParams(
        max_tokens=1,
        temperature=0.0,
        seed=0,
        logprob_token_ids=labels,
        detokenize=False,
        extra_args={LASTING: lasting} if lasting else None,
    )


def _generation_params(sampling: Sampling, grammar: str | None) -> SamplingParams:
    options: dict[str, Any] = sampling.model_dump() | {"logit_bias": sampling.logit_bias or None}
    try:
        constraint = None if grammar is None else StructuredOutputsParams(grammar=grammar)
        return SamplingParams(
            **options, structured_outputs=constraint, output_kind=RequestOutputKind.DELTA
        )
    except Exception as error:  # The classes of its errors are not public.
        raise InputError(f"vLLM refused the sampling options: {error}") from error


def _usage(output: RequestOutput, output_tokens: int) -> Usage:
    return Usage(
        input_tokens=len(output.prompt_token_ids or ()),
        output_tokens=output_tokens,
        cached_tokens=output.num_cached_tokens or 0,
        cache_write_tokens=output.num_cache_creation_tokens or 0,
    )
