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
