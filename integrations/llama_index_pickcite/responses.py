"""Responses that carry their citations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from llama_index.core.base.llms.types import ChatResponse
from llama_index.core.base.response.schema import (
    AsyncStreamingResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.schema import NodeWithScore

from pickcite.citations import CitedText
from pickcite.verification import Verdict


@dataclass(frozen=True)
class NodeCitation:
    source_number: int
    """The marker. From a query engine, the node is `source_nodes[source_number - 1]`."""
    node_id: str | None
    metadata: Mapping[str, Any]
    claim: str
    claim_start: int
    claim_end: int
    evidence: str
    """Exactly `node.text[source_start:source_end]`."""
    source_start: int
    source_end: int
    support: float | None
    verdict: Verdict = "unchecked"
    place: str | None = None
    """Where a reader finds the evidence in its file, if that is known."""


@dataclass
class _Cited:
    answer: CitedText = field(default_factory=CitedText, kw_only=True, repr=False)
    """The answer, to renumber or to show. In a stream it is filled in at the end."""

    @property
    def citations(self) -> list[NodeCitation]:
        verdicts = {claim.start: claim.verdict for claim in self.answer.claims}
        return [
            NodeCitation(
                c.source_number,
                c.source.id,
                c.source.metadata,
                self.answer.claim(c),
                c.claim_start,
                c.claim_end,
                c.evidence,
                c.source_start,
                c.source_end,
                c.support,
                verdicts[c.claim_start],
                c.place,
            )
            for c in self.answer.citations
        ]


@dataclass
class CitedResponse(_Cited, Response):
    """`metadata` holds `abstained`, `finish_reason`, `unsupported` and `dropped_nodes`."""

    def _repr_html_(self) -> str:
        return self.answer.to_html()


@dataclass
class CitedStreamingResponse(_Cited, StreamingResponse):
    def get_response(self) -> CitedResponse:
        super().get_response()
        return CitedResponse(self.answer.text, self.source_nodes, self.metadata, answer=self.answer)


@dataclass
class CitedAsyncStreamingResponse(_Cited, AsyncStreamingResponse):
    async def get_response(self) -> CitedResponse:
        await super().get_response()
        return CitedResponse(self.answer.text, self.source_nodes, self.metadata, answer=self.answer)


@dataclass
class CitedChatResponse(_Cited, AgentChatResponse):
    def _repr_html_(self) -> str:
        return self.answer.to_html()


@dataclass
class CitedStreamingChatResponse(_Cited, StreamingAgentChatResponse):
    metadata: dict[str, Any] | None = None


AnyCitedResponse = CitedResponse | CitedStreamingResponse | CitedAsyncStreamingResponse


def metadata_of(kept: list[NodeWithScore], dropped: list[NodeWithScore]) -> dict[str, Any]:
    by_node = {node.node_id: dict(node.metadata) for node in kept}
    return by_node | {"dropped_nodes": [node.node_id for node in dropped]}


def take(response: AnyCitedResponse, piece: ChatResponse) -> str:
    """The new text of a piece of the LLM's reply. The last piece completes the response."""
    if piece.raw:
        response.answer = piece.raw["reply"].answer
        response.metadata = (response.metadata or {}) | piece.additional_kwargs
    return piece.delta or ""
