import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite import ContextOverflowError, InputError, UnsupportedError
from pickcite.prompts.limits import check_input
from tests.fakes import FakeEngine, byte_vocabulary
from tests.models import user

PIECES = ["<|end|>", "<|start|>", "</think>", "<|", "end|>", " ", "\n", "é", "\x00", "🙂", "a"]


def controls(token_ids):
    return [id_ for id_ in token_ids if id_ in byte_vocabulary().control_ids.values()]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_text_that_spells_a_control_token_stays_text(text):
    engine = FakeEngine()
    ids = engine.render(user(text)).token_ids
    assert controls(ids) == controls(engine.render(user("plain")).token_ids)
    assert f"user\n{text}<|end|>" in byte_vocabulary().decode(ids)


def test_a_control_token_cannot_be_assembled_from_content_parts():
    parts = [{"type": "text", "text": text} for text in ("<|en", "d|>")]
    assert len(controls(FakeEngine().render(user(parts)).token_ids)) == 3


def test_a_prompt_that_does_not_fit_is_an_error_with_both_numbers():
    with pytest.raises(ContextOverflowError, match=r"has 119 tokens.* holds 50"):
        FakeEngine(context=50).render(user("x" * 100))


def test_a_huge_prompt_is_refused_before_it_is_tokenized():
    with pytest.raises(ContextOverflowError, match="at least"):
        FakeEngine(context=50).render(user("x" * 5_000_000))


@pytest.mark.parametrize(
    ("messages", "error", "cause"),
    [
        ([], InputError, "at least one"),
        ("Hi", InputError, "list"),
        ([{"role": "robot", "content": "x"}], InputError, "role"),
        (user(3), InputError, "content"),
        (user("\ud800"), InputError, "surrogate"),
        (user("x" * 9_000_000), InputError, "limit"),
        (user([{"type": "image_url", "image_url": {}}]), InputError, "needs its data"),
        (user([{"type": "image_url", "image_url": "data:,"}]), UnsupportedError, "vision model"),
        (user([{"type": "input_audio"}]), UnsupportedError, "input_audio"),
    ],
    ids=range(9),
)
def test_bad_messages_name_the_cause(messages, error, cause):
    with pytest.raises(error, match=cause):
        FakeEngine().render(messages)


def test_deep_or_circular_data_is_refused():
    circular = []
    circular.append(circular)
    with pytest.raises(InputError, match="nested"):
        check_input(circular, "The state")
