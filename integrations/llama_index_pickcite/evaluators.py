"""Checks any response against its source nodes."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.chat_engine.types import StreamingAgentChatResponse
from llama_index.core.evaluation import BaseEvaluator, EvaluationResult
from llama_index.core.prompts.mixin import PromptDictType
from pydantic import SkipValidation

from llama_index_pickcite.nodes import to_source
from pickcite import Engine, InputError
from pickcite.adapters import Checking
from pickcite.citations import CitedText, Source


class CitationResult(EvaluationResult):
    answer: SkipValidation[CitedText] = CitedText()
    """The response with its markers, and each claim's verdict and evidence."""


class CitationEvaluator(BaseEvaluator):
    """A response passes if it has claims and all are supported. Its score is the share that are.

    It takes `engine=`, `model=` or `verifier=`, and the settings of `pickcite.check_answer`.
    """

    def __init__(
        self,
        *,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self._checking = Checking(engine, model, engine_kwargs, settings | {"unsupported": "flag"})

    async def aevaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> CitationResult:
        if contexts is None or isinstance(contexts, str):
            raise InputError("CitationEvaluator needs contexts, as a list.")
        return await self._evaluate(query, response, list(map(Source, contexts)))

    def evaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> CitationResult:
        return asyncio_run(self.aevaluate_response(query, response))  # type: ignore[no-any-return]

    async def aevaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> CitationResult:
        """The base class would pass on the nodes' text, and lose their titles and pages."""
        text = await _text_of(response)
        sources = [to_source(node.node) for node in getattr(response, "source_nodes", ())]
        return await self._evaluate(query, text, sources)

    async def _evaluate(
        self, query: str | None, response: str | None, sources: list[Source]
    ) -> CitationResult:
        if response is None:
            raise InputError("CitationEvaluator needs a response.")
        result = CitationResult(query=query, response=response, contexts=[s.text for s in sources])
        if not any(source.text.strip() for source in sources):
            result.invalid_result, result.invalid_reason = True, "There are no sources."
            return result
        reply = await self._checking.check(response, dict(enumerate(sources, 1)), query or "")
        result.answer = answer = reply.answer
        claims = [claim for claim in answer.claims if claim.verdict != "no_claim"]
        failed = [claim for claim in claims if claim.verdict != "supported"]
        result.passing, result.score = answer.passed, 1 - len(failed) / len(claims) if claims else 0
        faults = (f"{claim.verdict.replace('_', ' ')}: {answer.claim(claim)}" for claim in failed)
        result.feedback = "\n".join(faults) or (
            "Every claim is supported." if claims else "The response claims nothing."
        )
        return result

    def _get_prompts(self) -> PromptDictType:
        return {}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        if prompts:
            raise InputError("CitationEvaluator has no prompts to update. Pass a verifier=.")


async def _text_of(response: Any) -> str | None:
    """A stream is read to its end."""
    if isinstance(response, StreamingResponse):
        response = await asyncio.to_thread(response.get_response)
    elif isinstance(response, AsyncStreamingResponse):
        response = await response.get_response()
    elif isinstance(response, StreamingAgentChatResponse):
        if response.achat_stream:
            async for _ in response.async_response_gen():
                pass
        elif response.chat_stream:
            await asyncio.to_thread(list, response.response_gen)
    return getattr(response, "response", None)
