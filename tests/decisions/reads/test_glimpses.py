import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite.decisions import Layout, Question
from pickcite.decisions.reads.glimpses import answer_of, schema_of
from pickcite.decisions.reads.strategies import Names
from pickcite.engines.requests import Glimpse, Position, Usage

OPENING = [{"```json\n{\n  ": 0.5, "{": 0.5}, {'"option"': 1}, {": ": 1}]
YES_NO = Layout("", {"yes": "Yes", "no": "No"})


def layout(*names):
    return Names().layouts("", Question.choice("", dict.fromkeys(names)), False)[0]


def answer(asked, *positions, text=None, **options):
    """Each position's first token is the one that was written."""
    found = [
        Position(next(iter(one)).encode(), {t.encode(): math.log(p) for t, p in one.items()})
        for one in positions
    ]
    written = "".join(next(iter(one)) for one in positions)
    return answer_of(asked, Glimpse(text or written, found, Usage()), **options)


def test_labels_that_share_a_start_are_parted_along_the_reply():
    found = answer(
        layout("card", "card lost", "fee"),
        *OPENING,
        {'"card': 0.6, '"fee': 0.3, '"other': 0.1},
        {" lost": 0.75, '"\n': 0.25},
    )
    assert found.probabilities == pytest.approx({"card": 1 / 6, "card lost": 1 / 2, "fee": 1 / 3})
    assert (found.label_mass, found.unseen) == pytest.approx((0.9, 0))


def test_what_was_not_shown_is_spread_evenly_and_reported():
    asked = layout("card a", "card b", "fee", "tax", "zoo")
    found = answer(asked, *OPENING, {'"fee': 0.7, '"card': 0.2, '"x': 0.01})
    odds = {name: 0.92 * p for name, p in found.probabilities.items()}
    assert odds == pytest.approx(
        {"card a": 0.1, "card b": 0.1, "fee": 0.7, "tax": 0.01, "zoo": 0.01}
    )
    assert (found.label_mass, found.unseen) == pytest.approx((0.9, 0.22 / 0.92))


def test_a_longer_word_is_not_a_label_and_no_label_has_no_mass():
    found = answer(YES_NO, {"Not": 0.5, "No.": 0.3, " Yes": 0.1})
    assert found.probabilities == pytest.approx({"yes": 0.25, "no": 0.75})
    assert not found.top_token_is_label
    assert answer(YES_NO, {"Maybe": 0.9, "It": 0.1}).label_mass == 0
    assert answer(YES_NO).label_mass == 0


def test_the_chance_of_a_whole_word_follows_its_tokens():
    way_out, reply = Layout("", {"no": "Unanswerable"}), [{"Un": 0.8}, {"der": 0.9, "answer": 0.1}]
    assert answer(way_out, *reply, whole=True).label_mass == pytest.approx(0.08)


def test_where_a_server_garbles_half_a_character_the_text_decides():
    reply = [*OPENING, {'"退': 0.9, '"x': 0.1}, {"\ufffd": 1}]
    found = answer(layout("退款", "退货"), *reply, text='{"option": "退货"}')
    assert found.choice == "退货"


def test_only_replies_in_json_have_a_schema():
    assert schema_of(layout('a "b"', "é"))["properties"]["option"]["enum"] == ['a "b"', "é"]
    assert schema_of(YES_NO) is schema_of(Layout("", {"one": "1"})) is None


@given(st.lists(st.dictionaries(st.text('ab "}', max_size=3), st.floats(1e-9, 0.25), min_size=1)))
def test_any_reply_gives_a_distribution(positions):
    found = answer(layout("a", "ab", "a b", "b"), {'{"option": "': 1}, *positions)
    assert sum(found.probabilities.values()) == pytest.approx(1)
    assert 0 <= found.unseen <= 1
    assert 0 <= found.label_mass <= 1
