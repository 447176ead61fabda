"""The bodies of vLLM's routes, as far as we use them."""

import math
from typing import Any

from pydantic import BaseModel, Field

from pickcite.engines.requests import Sampling, Usage
from pickcite.errors import UnsupportedError

ROUTE = "/v1/completions"


class _Details(BaseModel):
    cached_tokens: int | None = None
    created_cache_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Logprobs(BaseModel):
    tokens: list[str] = Field(min_length=1)
    top_logprobs: list[dict[str, float]] = Field(min_length=1)


class _Choice(BaseModel):
    index: int = 0
    text: str = ""
    token_ids: list[int] | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class Completion(BaseModel):
    model: str | None = None
    choices: list[_Choice]
    usage: _Usage | None = None

    @property
    def used(self) -> Usage:
        counts = self.usage or _Usage(prompt_tokens=0)
        cache = counts.prompt_tokens_details or _Details()
        totals = (counts.prompt_tokens, counts.completion_tokens)
        return Usage(*totals, cache.cached_tokens, cache.created_cache_tokens)

    def logprobs_of(self, labels: list[int], prompt: int = 0) -> tuple[dict[int, float], int]:
        """The labels' log-probabilities after one of the prompts, and the likeliest token."""
        found = next((choice.logprobs for choice in self.choices if choice.index == prompt), None)
        if found is None or any(f"token_id:{id_}" not in found.top_logprobs[0] for id_ in labels):
            raise UnsupportedError(
                "The server did not return the labels' log-probabilities. It, and any router in "
                "front of it, must support logprob_token_ids, as vLLM does from 0.26."
            )
        values = found.top_logprobs[0]
        if max(values.values()) > 1 or sum(map(math.exp, values.values())) > 1.01:
            raise UnsupportedError(
                "The server returns logits. Start it with --logprobs-mode raw_logprobs."
            )
        top = int(found.tokens[0].removeprefix("token_id:"))
        return {id_: values[f"token_id:{id_}"] for id_ in labels}, top


def sampling_body(sampling: Sampling) -> dict[str, Any]:
    """Every option is sent, or the server would take it from the model's generation config."""
    return sampling.model_dump(mode="json") | {"stop": []}


def read_body(labels: list[int]) -> dict[str, Any]:
    asked = {"logprobs": 1, "logprob_token_ids": labels, "return_tokens_as_token_ids": True}
    return sampling_body(Sampling(max_tokens=1, seed=0)) | asked
