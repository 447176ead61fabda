"""Rendering a question once gives the ids that rendering each turn would."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite.prompts import Renderer
from pickcite.prompts.turns import Turns
from tests.fakes import byte_vocabulary, template
from tests.prompts.families import renderer

TASK = "Which one?\n\n- a\n- b <|end|>\n\n"
HISTORY = [{"role": "system", "content": "Be <|start|> fair."}]
PIECES = st.sampled_from([" ", "\n", "\n\n", "a", "ing", '"', "<|end|>", "<|im_end|>", "é", "語"])
texts = st.lists(PIECES, max_size=8).map("".join)


def assert_alike(turns, whole, history, text):
    for content in (f'{TASK}Input: "{text}"', TASK + text):
        expected = whole.render([*history, {"role": "user", "content": content}])
        assert turns.render(history, content, None, len(TASK)) == expected


@pytest.mark.parametrize("written", ["m.content", "m.content | trim", "m.content | tojson"])
@given(text=texts)
def test_whatever_the_template_does_to_a_turn(written, text):
    whole = renderer("{% for m in messages %}<|start|>{{ " + written + " }}<|end|>{% endfor %}")
    assert_alike(Turns(whole), whole, HISTORY, text)


def test_with_real_tokenizers(engine, small_engine):
    pairs = [(Turns(one.renderer), one.renderer) for one in (engine, small_engine)]

    @given(texts)
    def check(text):
        for turns, whole in pairs:
            assert_alike(turns, whole, [], text)

    check()


def test_the_template_is_applied_once():
    calls = []

    def counted(*chat):
        calls.append(chat)
        return template(*chat)

    turns = Turns(Renderer(counted, byte_vocabulary(), 1000))
    for text in ("one", "two", "three"):
        assert text in byte_vocabulary().decode(turns.render([], text, None).token_ids)
    assert len(calls) == 1
