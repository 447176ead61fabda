"""Finding evidence in sources as they really come. No model."""

import unicodedata

import pytest

from pickcite import check_answer
from pickcite.text.terms import terms
from pickcite.verification import Claim, Source
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import Search
from pickcite.verification.shipped import shipped
from tests.citations.scripted import believing, checked, literal
from tests.fakes import FakeEngine

PLANS = "# Plans\n\n## Basic plan\n\nIt has 5 GB.\n\n## Team plan\n\nStorage is limited to 200 GB."


def evidence(claim, *sources, weigh=None, **settings):
    [found] = checked(claim, sources, weigh, **settings).answer.claims
    return [one.text for one in found.evidence]


def shown_to_the_judge(claim, source):
    engine = FakeEngine(literal)
    check_answer(engine, claim, [source])
    return engine.read_prompts[0].partition("Evidence: Source 1:\n")[2].partition("\nClaim")[0]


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
    claim = "The harbour was built in 1902, its wall is granite, and it employs forty pilots."
    assert set(evidence(claim, harbour, "It employs forty pilots.")) == {
        "The harbour was built in 1902.",
        "Its wall is granite.",
        "It employs forty pilots.",
    }


def test_a_quotation_is_found_across_a_pdfs_line_breaks_and_ligatures():
    text = 'It is "the office breakwater" [1].'
    assert (
        checked(text, ["Mind the oﬃce break-\nwater now."], believing("office")).answer.text == text
    )


def test_embeddings_find_evidence_that_shares_no_word():
    def embed(texts):
        return [["Hund" in text or "Dog" in text, 0.1] for text in texts]

    sources = ("The café shuts.", "Fog is rare. Dogs go free.")
    assert evidence("Hunde fahren gratis.", *sources, embeddings=embed) == ["Dogs go free."]


def test_a_sentence_is_judged_under_its_own_heading():
    shown = shown_to_the_judge("Storage on the Basic plan is limited to 200 GB.", PLANS)
    assert shown.endswith("## Team plan\nStorage is limited to 200 GB.")


def test_a_row_is_judged_with_its_own_tables_header():
    boats = "| Boat | Seats |\n|---|---|\n| Tern | 90 |"
    fares = "| Fare | Euros |\n|---|---|\n| Child | 3 |\n| Senior | 4 |\n| Adult | 7 |"
    shown = shown_to_the_judge("An adult pays 7.", f"Prices\n{boats}\n\n{fares}")
    assert "| Fare | Euros |" in shown
    assert "Seats" not in shown


def test_the_judge_sees_where_text_was_left_out():
    source = f"The harbour was built in 1902. {'Gulls nest there. ' * 5}Forty pilots work here."
    assert "\n[…]\n" in shown_to_the_judge(
        "Forty pilots work in the harbour built in 1902.", source
    )


def test_a_word_matches_its_other_forms_and_not_whatever_begins_alike():
    assert terms("travelling") == terms("travelled")
    assert terms("carpets") != terms("carpenters")


def test_a_further_passage_must_add_the_root_of_a_word():
    corpus = Corpus({1: Source("The harbour is old. Sailors came. Salmon came. Sails came.")})
    search = Search(corpus, Claim("The old harbour is for sailing."), shipped().picker)
    assert [corpus.texts[at] for at in search.left(range(4), [0])] == [
        "Sailors came.",
        "Sails came.",
    ]


def test_a_claim_has_at_most_six_passages():
    names = ["Ayr", "Bute", "Coll", "Eigg", "Gigha", "Iona", "Jura", "Mull", "Rum", "Skye"]
    source = " Fog is rare. ".join(f"{name} has a pier." for name in names)
    assert len(evidence(f"Boats go to {', '.join(names)}.", source)) == 6


@pytest.mark.parametrize(("likelier", "is_found"), [(30, True), (50, False)])
def test_further_evidence_is_sought_among_the_forty_best_passages(likelier, is_found):
    same = " ".join(["Gigha and Bute have Sunday ferries."] * likelier)
    source = (
        f"{same} {'Fog is rare. ' * 300}The fare is 12 for {'each one of them and ' * 30}no more."
    )
    found = evidence("Gigha and Bute have Sunday ferries for 12.", source)
    assert any("fare is 12" in one for one in found) == is_found


@pytest.mark.parametrize(("words", "neighbours"), [(30, 2), (56, 1)])
def test_neighbours_are_shown_while_an_entailment_model_has_room(words, neighbours):
    gulls, ferry = f"Gulls{' nest there' * words}.", f"The ferry{' sails on' * 60} at nine."
    assert shown_to_the_judge(ferry, f"{gulls} {ferry} {gulls}").count("Gulls") == neighbours
