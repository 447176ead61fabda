"""Draws one request's tokens, with vLLM's meaning of each option."""

from collections import Counter
from typing import Any

import torch
import xgrammar
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from pickcite.engines.requests import Sampling


class Sampler:
    def __init__(
        self, sampling: Sampling, prompt: list[int], grammar: xgrammar.CompiledGrammar | None
    ) -> None:
        self._sampling, self._prompt = sampling, set(prompt)
        self._written = Counter[int]()
        self._matcher = grammar and xgrammar.GrammarMatcher(grammar)
        self._generator = torch.Generator().manual_seed((sampling.seed or 0) % 2**64)
        self._filters: list[Any] = [
            MinPLogitsWarper(sampling.min_p),
            *([TopKLogitsWarper(sampling.top_k)] if sampling.top_k > 0 else []),
            *([TopPLogitsWarper(sampling.top_p)] if sampling.top_p < 1 else []),
        ]

    def draw(self, logits: torch.Tensor) -> int:
        scores = self._adjusted(logits.clone())[None]
        if self._matcher:
            mask = xgrammar.allocate_token_bitmask(1, len(logits))
            self._matcher.fill_next_token_bitmask(mask)
            xgrammar.apply_token_bitmask_inplace(scores, mask)
        token = self._pick(scores)
        self._written[token] += 1
        if self._matcher:
            self._matcher.accept_token(token)
        return token

    def _adjusted(self, scores: torch.Tensor) -> torch.Tensor:
        options, written = self._sampling, list(self._written)
        scores[list(options.logit_bias)] += torch.tensor(list(options.logit_bias.values()))
        if (factor := options.repetition_penalty) != 1:
            seen = list(self._prompt | self._written.keys())
            scores[seen] *= torch.where(scores[seen] > 0, 1 / factor, factor)
        counts = torch.tensor(list(self._written.values()))
        scores[written] -= options.presence_penalty + options.frequency_penalty * counts
        return scores

    def _pick(self, scores: torch.Tensor) -> int:
        if self._sampling.temperature < 1e-5:
            return int(scores.argmax())
        scores = scores / self._sampling.temperature
        for narrow in self._filters:
            scores = narrow(None, scores)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self._generator))
