import numpy as np
import pytest

from pickcite.text.embeddings import Embedder
from pickcite.text.search import Index
from tests.models import EMBEDDER

FILLER = "The committee met again and went through the usual points. " * 60


def counts(texts, limit=200):
    """Like a model, it takes only the start of a text."""
    return [[text[:limit].count(letter) + 0.01 for letter in "aeqz"] for text in texts]


class LangChains:
    def __init__(self, prompt=""):
        self.prompt, self.seen = prompt, []

    def embed_documents(self, texts):
        self.seen.append(texts)
        return counts(texts)

    def embed_query(self, text):
        return self.embed_documents([self.prompt + text])[0]


def test_a_query_is_embedded_as_one():
    embedder = Embedder.of(LangChains("q "))
    assert embedder.queries(["a"])[0, 2] > 0.5 > embedder.documents(["a"])[0, 2]


def test_queries_that_are_like_documents_go_in_one_batch():
    Embedder.of(model := LangChains()).queries(["a", "e"])
    assert model.seen[-1] == ["a", "e"]


def test_a_model_that_does_not_state_its_prompts_gets_them():
    model = LangChains()
    model.model_name = "intfloat/e5-small-v2"
    Index(["Dogs travel free."], Embedder.of(model)).by_meaning("pets?")
    assert model.seen[-2:] == [["passage: Dogs travel free."], ["query: pets?"]]


def test_the_end_of_a_long_text_counts_and_a_text_that_fits_is_left_alone():
    texts = ["a " * 500 + "z " * 100, "a " * 60 + "z " * 30]
    long, fitting = Embedder.of(counts).documents(texts)
    assert long[3] > 0.1
    assert fitting == pytest.approx(Embedder.of(counts).plain(texts)[1])


@pytest.mark.parametrize("as_function", [True, False])
def test_a_real_model_finds_what_stands_past_its_limit(minilm, as_function):
    from sentence_transformers import SentenceTransformer

    embedder = Embedder.of(minilm if as_function else SentenceTransformer(EMBEDDER))
    texts = [
        FILLER + ending * 8 for ending in ("Tickets cost ten euros. ", "Dogs may travel free. ")
    ]
    assert np.allclose(*embedder.plain(texts), atol=1e-5)
    fares, dogs = Index(texts, embedder).by_meaning("Can I bring a puppy?")
    assert dogs > fares + 0.02
