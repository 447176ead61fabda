import pytest
from llama_index.core import Settings, VectorStoreIndex
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.schema import TextNode

from tests.samples import FERRY


@pytest.fixture(autouse=True)
def _nothing_falls_back_to_openai(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(Settings, "_llm", None)
    monkeypatch.setattr(
        "llama_index.core.settings.resolve_llm",
        lambda llm: llm if llm != "default" else pytest.fail("OpenAI"),
    )


@pytest.fixture(scope="session")
def embed_model(minilm):
    class MiniLM(BaseEmbedding):
        def _get_text_embedding(self, text):
            return minilm([text])[0]

        _get_query_embedding = _get_text_embedding

        async def _aget_query_embedding(self, query):
            return minilm([query])[0]

    return MiniLM()


@pytest.fixture(scope="session")
def index(embed_model):
    nodes = [
        TextNode(
            text=text,
            id_=f"node-{n}",
            metadata={"owner": "SECRET"},
            excluded_llm_metadata_keys=["owner"],
            excluded_embed_metadata_keys=["owner"],
        )
        for n, text in enumerate(FERRY, 1)
    ]
    return VectorStoreIndex(nodes, embed_model=embed_model)
