"""Finding evidence in sources as they really come. No model."""

import unicodedata

import pytest

from tests.citations.scripted import checked


def evidence(claim, *sources, **settings):
    return [citation.evidence for citation in checked(claim, sources, **settings).answer.citations]


@pytest.mark.parametrize(
    ("claim", "before", "wanted", "after"),
    [
        (
            "Repairs to the northern breakwater.",
            "Storms came in May.\n",
            "The county will not\npay for repairs to the northern\nbreakwater.",
            " Work is late.",
        ),
        (
            "Kent pays.",
            "Harbour news\n",
            "The county has said that not even\nKent pays for it.",
            "",
        ),
        ("Breakwater.", "A wall. ", "The break-\nwater is old.", " A gate."),
        ("Office staff.", "A wall. ", "The oﬃce staﬀ left.", ""),
        ("Café.", "A cafeteria. ", unicodedata.normalize("NFD", "The café shuts."), ""),
        ("Bikes are free.", "- Dogs pay\n", "- Bikes are free", "\n- Cars pay"),
        ("Bikes: 3.", "| Dogs | 2 |\n", "| Bikes | 3 |", "\n| Cars | 9 |"),
        ("Run make install.", "Do this.\n", "```\ncd a. B\nmake install\n```", "\nDone."),
    ],
)
def test_evidence_is_the_whole_sentence_as_the_source_has_it(claim, before, wanted, after):
    assert evidence(claim, before + wanted + after) == [wanted]


def test_a_claim_gets_all_the_spans_that_it_needs():
    harbour = "The harbour was built in 1902. Gulls nest there. Fog is rare. Its wall is granite."
    claim = "The harbour, built in 1902 with a granite wall, employs forty pilots."
    assert set(evidence(claim, harbour, "It employs forty pilots.")) == {
        "The harbour was built in 1902.",
        "Its wall is granite.",
        "It employs forty pilots.",
    }


def test_a_quotation_is_found_across_a_pdfs_line_breaks_and_ligatures():
    text = 'It is "the office breakwater" [1].'
    assert checked(text, ["Mind the oﬃce break-\nwater now."]).answer.text == text


def test_embeddings_find_evidence_that_shares_no_word():
    def embed(texts):
        return [["Hund" in text or "Dog" in text, 0.1] for text in texts]

    sources = ("The café shuts.", "Fog is rare. Dogs go free.")
    assert evidence("Hunde fahren gratis.", *sources, embeddings=embed) == ["Dogs go free."]
