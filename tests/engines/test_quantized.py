import math

import pytest

import pickcite
from langchain_pickcite import ChatPickcite
from pickcite.engines import Read
from tests.models import SMALL, TINY, user

pytestmark = pytest.mark.model


def test_int8_reads_and_writes_like_float32(small_engine):
    questions = [f"Is {thing} an animal? Say Yes or No." for thing in ("a cat", "rye", "coral")]
    labels = tuple(small_engine.renderer.vocabulary.encode(word)[0] for word in ("Yes", "No"))
    reads = [Read(small_engine.render(user(question)), labels) for question in questions]
    with pickcite.load(SMALL, quantization="int8", kv_cache_memory_bytes=2**26) as narrow:
        assert narrow.precision == "int8"
        for found, expected in zip(narrow.read(reads), small_engine.read(reads), strict=True):
            assert found.logprobs != expected.logprobs
            for one, other in zip(found.logprobs, expected.logprobs, strict=True):
                assert math.exp(one) == pytest.approx(math.exp(other), abs=0.05)
        assert "Paris" in ChatPickcite(engine=narrow).invoke("Name the capital of France.").text


def test_int8_is_the_default_only_where_nothing_wider_fits(engine, monkeypatch):
    from vllm import EngineArgs

    from pickcite.engines.vllm import config

    def without_weights(model, **arguments):
        del arguments["structured_outputs_config"]
        return EngineArgs(model, **arguments).create_engine_config()

    monkeypatch.setattr(config, "LLM", without_weights)

    def configured(megabytes, **options):
        free = 2**30 + megabytes * 10**6
        monkeypatch.setattr("pickcite.engines.cpu.sizing._available_bytes", lambda: free)
        return config.start(TINY, options).model_config

    assert configured(400).quantization is None
    with pytest.warns(UserWarning, match="runs in int8"):
        assert configured(280).quantization == "int8"
    with pytest.raises(pickcite.UnsupportedError, match="in int8, but"):
        configured(100)
    with pytest.raises(pickcite.UnsupportedError, match="float32, but"):
        configured(280, dtype="float32")


def test_int4_answers_and_a_second_start_rounds_nothing(monkeypatch):
    def answers():
        with pickcite.load(SMALL, quantization="int4", kv_cache_memory_bytes=2**26) as narrow:
            [reading] = narrow.read([Read(narrow.render(user("Name a colour.")), (1000, 2000))])
            said = ChatPickcite(engine=narrow).invoke("Name the capital of France.").text
            return narrow.precision, "Paris" in said, reading.logprobs

    first = answers()
    assert first[:2] == ("int4", True)
    monkeypatch.setattr("pickcite.engines.cpu.products.Matrix.filled", lambda *_: 1 / 0)
    assert answers() == first
