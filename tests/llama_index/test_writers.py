"""Any LLM writes, and pickcite checks."""

import pytest
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.schema import NodeWithScore, TextNode

from llama_index_pickcite import CitedChatEngine, CitedQueryEngine
from pickcite import InputError
from tests.writers import CHECKED, PAGES, WRITTEN, Literal


class Other(CustomLLM):
    streams: bool = True

    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, formatted=False, **kwargs):
        assert PAGES[1] in prompt
        return CompletionResponse(text=WRITTEN)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        if not self.streams:
            raise NotImplementedError
        return (CompletionResponse(text="", delta=letter) for letter in self.complete(prompt).text)


class Pages(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text=text, id_=text)) for text in PAGES]


@pytest.mark.parametrize("streams", [True, False])
def test_both_engines_cite_what_it_writes(streams):
    llm = Other(streams=streams)
    queried = CitedQueryEngine.from_args(Pages(), llm, verifier=Literal()).query("When?")
    chatted = CitedChatEngine.from_args(Pages(), llm, verifier=Literal()).chat("When?")
    for response in (queried, chatted):
        assert response.response == CHECKED
        assert [one.evidence for one in response.citations] == ["The ferry leaves at 9.15."]


def test_with_nothing_to_check_it_it_is_refused():
    with pytest.raises(InputError, match="engine= or verifier="):
        CitedQueryEngine(Pages(), Other())
