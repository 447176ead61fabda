import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite.text.passages import CHUNK_SIZE, chunks, passages


@given(st.text("ab A.\n-|`\r1。", max_size=200))
def test_passages_hold_every_character_once_and_in_order(text):
    found = [text[start:end] for start, end in passages(text)]
    assert all(one == one.strip() != "" for one in found)
    assert "".join("".join(found).split()) == "".join(text.split())


PIECES = st.sampled_from(
    ["word ", "End. ", "\n", "\n\n", "\n# Head\n\n", "x" * 700, "很长。", "  "]
)


@given(st.lists(st.tuples(PIECES, st.integers(1, 80)), max_size=8))
def test_chunks_are_short_slices_that_lose_nothing(pieces):
    text = "".join(piece * count for piece, count in pieces)
    found = [text[start:end] for start, end in chunks(text)]
    assert all(0 < len(one) <= CHUNK_SIZE for one in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_a_hard_wrapped_sentence_is_not_cut():
    text = "The county will not\nPay for repairs to the\nnorthern breakwater. " * 60
    found = [text[start:end] for start, end in chunks(text)]
    assert len(found) > 3
    assert all(one.startswith("The county") and one.endswith("water.") for one in found)


def texts(text, cut=passages):
    return [text[start:end] for start, end in cut(text)]


def test_a_stretch_with_no_stop_is_cut_into_what_a_judge_can_read():
    assert [len(one) // 100 for one in texts("word " * 400)] == [7, 7, 4]


def test_a_chunk_is_about_a_paragraph():
    assert [len(one) // 100 for one in texts("Gulls nest there. " * 150, chunks)] == [9, 9, 7]


@pytest.mark.parametrize(
    ("first", "second", "is_wrapped"),
    [(58, 75, True), (45, 75, False), (8, 8, False), (18, 19, True), (200, 200, False)],
)
def test_a_line_is_wrapped_if_it_is_nearly_full_and_of_a_pages_width(first, second, is_wrapped):
    text = "\n".join(("To Mull " * 30)[:width].strip() for width in (first, second))
    assert (texts(text) == [text]) == is_wrapped
