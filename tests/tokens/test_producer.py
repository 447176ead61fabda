import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite import EngineError, InputError, TokenizedPrompt, TokenProducer
from tests.conversations import image
from tests.fakes import FakeEngine
from tests.mock_server import MockServer, refuse
from tests.models import user

ESTIMATE = TokenProducer(backend="estimate")


@given(st.text(st.characters(codec="utf-8"), min_size=1), st.text(st.characters(codec="utf-8")))
def test_an_estimate_packs_four_bytes_an_id_and_keeps_prefixes_equal(prefix, rest):
    short, long = ESTIMATE.produce(prefix), ESTIMATE.produce(prefix + rest)
    whole, left = divmod(len(prefix.encode()), 4)
    assert not short.exact
    assert len(short.token_ids) == whole + bool(left)
    assert long.token_ids[:whole] == short.token_ids[:whole]


def test_an_estimated_chat_grows_from_its_earlier_turns_and_counts_its_tools():
    first = ESTIMATE.produce(user("Hi")).token_ids
    later = ESTIMATE.produce([*user("Hi"), {"role": "assistant", "content": "Hello"}]).token_ids
    assert later[: len(first)] == first
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    assert len(ESTIMATE.produce(user("Hi"), tools=tools).token_ids) > len(first) + 10


def test_an_estimated_image_has_an_adjustable_cost_and_ids_of_its_own():
    chat = user([image("red"), "or", image("blue"), image("red")])
    prompt = TokenProducer(backend="estimate", image_tokens=10).produce(chat)
    red, blue, again = (prompt.token_ids[f.offset : f.offset + f.length] for f in prompt.features)
    assert (len(red), red) == (10, again)
    assert red != blue
    assert len(ESTIMATE.produce(chat).token_ids) == len(prompt.token_ids) + 3 * 566


def test_an_engine_refuses_an_estimate():
    with pytest.raises(InputError, match="estimate"):
        FakeEngine().generate(ESTIMATE.produce("Hi"))


def test_what_is_tokenized_passes_through_untouched():
    prompt = TokenizedPrompt([3, 1, 2])
    assert ESTIMATE.produce(prompt) is prompt
    assert ESTIMATE.produce([3, 1, 2]) == prompt


def test_a_history_longer_than_the_context_is_still_counted():
    producer = TokenProducer(engine=FakeEngine(context=50))
    assert len(producer.produce(user("x" * 1000)).token_ids) == 1019


def test_falling_back_to_an_estimate_is_a_choice_and_is_logged(caplog):
    with MockServer(None) as mock:
        mock.script += [refuse(503, "draining"), refuse(503, "draining"), refuse(400, "bad role")]
        with pytest.raises(EngineError, match="draining"):
            TokenProducer(url=mock.url, max_retries=0).produce("Hi")
        lenient = TokenProducer(url=mock.url, max_retries=0, on_error="estimate")
        assert not lenient.produce("Hi").exact
        assert "draining" in caplog.text
        with pytest.raises(InputError, match="bad role"):
            lenient.produce("Hi")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs model="),
        ({"backend": "guess"}, "Unknown backend"),
        ({"backend": "service"}, "address"),
        ({"backend": "estimate", "model": "m"}, "does not take model"),
        ({"model": "m", "api_key": "k"}, "does not take api_key"),
        ({"backend": "estimate", "on_error": "ignore"}, "on_error"),
        ({"backend": "estimate", "image_tokens": 0}, "image_tokens"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        TokenProducer(**options)


def test_it_is_a_llama_index_tokenizer(monkeypatch):
    from llama_index.core import Settings
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import ChatMemoryBuffer

    monkeypatch.setattr("llama_index.core.global_tokenizer", None)
    Settings.tokenizer = TokenProducer(engine=FakeEngine())
    history = [ChatMessage("x" * 30, role=role) for role in ("user", "assistant") * 2]
    assert len(ChatMemoryBuffer.from_defaults(history, token_limit=70).get()) == 2
