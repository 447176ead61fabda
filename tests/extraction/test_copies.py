"""The grammar alone: what a string can be, and where each one is then found."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite import Source
from pickcite.extraction.parts import Part, parts_of
from pickcite.verification.corpus import Corpus
from tests.engines.test_schemas import admits

COPY = {"type": "string", "format": "copied"}


def part_of(*texts):
    corpus = Corpus({n: Source(text, file="a") for n, text in enumerate(texts, 1)})
    return Part(corpus, range(len(corpus.spans)))


def can_copy(part, value):
    return admits(COPY, json.dumps(value, ensure_ascii=False), copies=part.copies)


@pytest.mark.parametrize(
    ("text", "value", "words"),
    [
        ("Sold by North Quay\nChandlers Ltd.", "Quay Chandlers", "Quay\nChandlers"),
        ("Sold by North Quay\r\nChandlers Ltd.", "Quay\nChandlers", "Quay\r\nChandlers"),
        ("for the trans-\nport of goods", "transport of", "trans-\nport of"),
        ("a well-\nknown mark", "well-known mark", "well-\nknown mark"),
        ("the ﬁnal oﬀer", "final offer", "ﬁnal oﬀer"),
        ("Cafe\u0301 Nord", "Café", "Cafe\u0301"),
        ('He wrote "C:\\tmp" there', '"C:\\tmp"', '"C:\\tmp"'),
        ("卖方是北港渔具有限公司。", "北港渔具", "北港渔具"),
        ("विक्रेता उत्तरी बंदरगाह है", "उत्तरी बंदरगाह", "उत्तरी बंदरगाह"),
    ],
)
def test_a_copy_is_admitted_and_leads_to_its_words(text, value, words):
    part = part_of(text)
    assert can_copy(part, value)
    assert [part.corpus.text(span) for span in part.find(value)] == [words]


@pytest.mark.parametrize(
    "value", ["North Key", "north quay", "Nor", "uay", "Quay Sold", "Ltd. Pier"]
)
def test_nothing_else_is_admitted(value):
    assert not can_copy(part_of("Sold by North Quay Ltd.", "Pier 4"), value)


def test_a_number_is_not_found_within_another():
    part = part_of("It weighs 2.5 kg and takes 5 days.")
    assert [span.start for span in part.find("5")] == [27]


@given(st.text('ab1 .-\n"\\é港', min_size=1, max_size=30).filter(str.strip), st.data())
def test_whatever_can_be_copied_is_found(text, data):
    part = part_of(text)
    pieces = data.draw(st.sampled_from(part.copies))
    start = data.draw(st.integers(0, len(pieces) - 1))
    value = "".join(pieces[start : data.draw(st.integers(start + 1, len(pieces)))])
    assert can_copy(part, value)
    assert bool(part.find(value)) == any(map(str.isalnum, value))


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(1, 300))
def test_parts_hold_every_passage_and_keep_to_their_size(lengths, room):
    corpus = Corpus({1: Source("\n\n".join("x" * length for length in lengths))})
    parts = [part.passages for part in parts_of(corpus, len, room)]
    assert sorted({at for part in parts for at in part}) == [*range(len(lengths))]
    assert all(len(part) == 1 or sum(lengths[at] + 1 for at in part) <= room for part in parts)
