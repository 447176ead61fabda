import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite.citations import pieces

BITS = [
    *["The ferry leaves at 9.15 every single morning", " It is late", ".", ". ", "?", ":", "。"],
    *["\n", "\n\n", " ", "    ", "- ", "1. ", "> ", "# ", "|", "|---|", "```", "~~~", "`", "**"],
    *[" [1]", "[2]", "[0, 100]", "items[0]", "$x[1]$", "$$", "[a](http://b)", '"', "\r\n", "\\"],
]
markdown = st.lists(st.sampled_from(BITS), max_size=40).map("".join)


def kinds(text):
    return [(piece.kind, piece.text) for piece in pieces.split(text) if piece.text]


@pytest.mark.parametrize(
    "parts",
    [
        ["It costs 3.14 euros.", " Dr. Who left the U.S. in May.", " See a.org/b.html."],
        ["It leaves [1].", " It returns. [2]", " It is late.[1][2]", " Go!"],
        ["It leaves [1].", " [2] says that it returns."],
        ["Take vitamin C.", " The ferry leaves at nine [1]."],
        ["Set Upload.MaxBytes, run ./configure if x != 3 or p < .05 on Jan. 5.", " Then stop."],
        ["Es kostet 12 Mio. Euro.", " Es war im 18. Jahrhundert.", " Дом на ул. Садовой."],
        ["渡轮九点出发。", "票价七元。"],
        ["هل غادرت؟", " نعم غادرت."],
        ["नाव नौ बजे जाती है।", " टिकट सात रुपये है।"],
        ['It says "Stop. Go back." on the gate.', " Run `a. B` first."],
        ["The county will not\npay for repairs.", " Nor will we."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(parts):
    assert [piece.lead + piece.text for piece in pieces.split("".join(parts))] == parts


def test_headings_headers_and_lead_ins_are_told_from_claims():
    text = (
        "# Fares\n\n**Adults**\nThese apply:\n\nWho | Fare\n--- | ---\nAdult | 7.50\n\n"
        "1. Pay\n    - by card\n\n   ~~~\n   rows[2]\n\n   x. Y\n   ~~~\n2. Board.\n\n"
        "$$\na[1]\n$$\n\n---\nAnything else?"
    )
    assert kinds(text) == [
        ("label", "# Fares"),
        ("label", "**Adults**"),
        ("label", "These apply:"),
        ("header", "Who | Fare"),
        ("other", "--- | ---"),
        ("row", "Adult | 7.50"),
        ("sentence", "Pay"),
        ("sentence", "by card"),
        ("code", "~~~\n   rows[2]\n\n   x. Y\n   ~~~"),
        ("sentence", "Board."),
        ("block", "$$\na[1]\n$$"),
        ("other", "---"),
        ("label", "Anything else?"),
    ]


def test_an_answer_that_is_all_in_bold_is_a_claim():
    assert kinds("**9.15**\n") == [("sentence", "**9.15**")]


@given(markdown, st.integers(1, 9))
def test_the_pieces_join_to_the_text_however_it_is_chunked(text, size):
    splitter = pieces.Splitter()
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    streamed = [piece for chunk in chunks for piece in splitter.feed(chunk)] + splitter.close()
    assert streamed == pieces.split(text)
    assert "".join(piece.lead + piece.text for piece in streamed) == text


def test_a_sentence_is_given_before_its_paragraph_ends():
    splitter = pieces.Splitter()
    [first] = splitter.feed("The ferry leaves at nine every morning. " + "It then sails on " * 3)
    assert first.text == "The ferry leaves at nine every morning."


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("```py\n", "x = rows[2]\n"),
        ("", "It leaves [1]. "),
        ("`", "Open. Code "),
        ("", "- An item\n"),
        ("a | b\n-|-\n", "1 | 2\n"),
        ("", "wrapped and never ending\n"),
        ("", '[ "$x. A'),
    ],
)
def test_streaming_is_linear(opening, unit):
    def seconds(length):
        splitter, started = pieces.Splitter(), time.process_time()
        for character in opening + unit * (length // len(unit)):
            splitter.feed(character)
        splitter.close()
        return time.process_time() - started

    assert seconds(20_000) < 30 * seconds(2_000) + 0.05
