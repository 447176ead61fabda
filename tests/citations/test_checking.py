"""Checking what another model wrote."""

import pytest
import regex
from hypothesis import given

from pickcite import InputError, check_answer
from pickcite.citations.markers import SHAPE
from pickcite.verification import Finding, Span
from tests.citations.scripted import checked, literally, says
from tests.citations.test_pieces import markdown
from tests.fakes import FakeEngine
from tests.samples import FERRY

INSTALL = "To install the client:\n\n```sh\nsudo apt update\npip install acme-vpn\n```"


def verdicts(reply):
    return [(reply.answer.claim(claim), claim.verdict) for claim in reply.answer.claims]


def test_each_claim_gets_a_verdict_and_a_marker():
    reply = checked(
        "The ferry leaves at 9.15 [9]. Children do not travel free [2]. Dogs must stay on a lead "
        "and wear a muzzle. The captain is Greek [4]. Hope this helps!"
    )
    assert verdicts(reply) == [
        ("The ferry leaves at 9.15", "supported"),
        ("Children do not travel free", "contradicted"),
        ("Dogs must stay on a lead and wear a muzzle", "partly_supported"),
        ("The captain is Greek", "not_found"),
        ("Hope this helps!", "no_claim"),
    ]
    assert [marker.source_number for marker in reply.answer.markers] == [4, 2, 1, 4]
    assert len(reply.end.unsupported) == 3


def test_a_source_that_only_shares_a_word_is_not_cited_as_well():
    sources = ["A single costs 7 euros and a return 13 euros.", "Unused tickets are refunded."]
    weigh = says(lambda asked: "Claim: A return" in asked or literally(asked))
    assert checked("A return ticket costs 13 euros.", sources, weigh).answer.text.endswith("s [1].")


@pytest.mark.parametrize("understands", [True, False])
def test_a_marker_does_not_move_to_a_source_that_says_the_opposite(understands):
    weigh = says(lambda asked: understands if "Pets" in asked else literally(asked))
    sources = ["Pets are carried aboard at no cost.", "Dogs do not travel free on the bus."]
    assert checked("Dogs travel free [1].", sources, weigh).answer.text == "Dogs travel free [1]."


@pytest.mark.parametrize(
    "text",
    [
        "It lies in the interval [0, 100] [1].",
        "It lies in [1, 2] [1].",
        "The side is $\\sqrt[3]{V}$ or \\(a[2]\\) [1].",
        "Read items[0] and grid[1][2] first, then items[0] [1].",
        "See [2](https://a.org), [2019] and \\[2\\] [1].",
        "Run:\n~~~\nrows[2]\n~~~",
        "Run:\n\n    rows [2]\n",
    ],
)
def test_brackets_that_are_no_markers_are_unchanged(text):
    cited = checked(text, ["Nothing.", "Nor here."]).answer
    assert cited.text == text
    assert [marker.source_number for marker in cited.markers] in ([], [1])


@pytest.mark.parametrize("marker", ["[1]", " 【1】", " [^1]", " [Source 1]", " [1, 4]", " [3-4]"])
def test_other_models_markers_are_understood(marker):
    text = checked(f"It has two decks{marker}.").answer.text
    assert text.replace("s [", "s[") == "It has two decks[4]."


def test_a_table_stays_a_table():
    table = "| Ticket | Costs |\n|---|---|\n| Adult | 7.50 euros{} |\n| Children [2] | free |"
    reply = checked(table.format(""))
    assert reply.answer.text == table.format(" [2]")
    assert reply.end.unsupported == []


def test_each_clause_gets_its_own_source():
    sources = ["Nothing.", "Nor here.", "The café closes at five.", FERRY[4]]
    written = "The café closes at five, [{}] lost items are kept for 60 days [{}]."
    reply = checked(written.format(4, 3), sources)
    assert reply.answer.text == written.format(3, 4)
    assert [claim for claim, _ in verdicts(reply)] == [
        "The café closes at five,",
        "lost items are kept for 60 days",
    ]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("$ pip install  acme-vpn", "supported"),
        ("pip install totally-other", "not_found"),
        ("pip install acme", "not_found"),
        ("sudo apt update\nsudo rm -r /", "partly_supported"),
    ],
)
def test_code_must_be_in_a_source(line, verdict):
    reply = checked(f"```sh\n{line}\n```", [INSTALL], says(lambda asked: True))
    assert [claim.verdict for claim in reply.answer.claims] == [verdict]
    assert bool(reply.end.unsupported) == (verdict != "supported")


def test_a_claim_that_begins_with_it_is_judged_with_what_it_refers_to():
    sources = ["The shop closes at five.", "The café closes at five."]
    engine = FakeEngine(says(literally))
    cited = check_answer(engine, "Try the café. It is small. It closes at five.", sources).answer
    assert cited.text.endswith("It closes at five [2].")
    assert any("Context: Try the café.\nClaim: It closes" in one for one in engine.read_prompts)


def test_a_row_is_judged_with_its_own_tables_header():
    boats = "| Boat | Seats |\n|---|---|\n| Tern | 90 |"
    fares = "| Fare | Euros |\n|---|---|\n| Child | 3 |\n| Adult | 7 |"
    engine = FakeEngine(says(literally))
    check_answer(engine, "An adult pays 7.", [f"Prices\n{boats}\n\n{fares}"])
    assert any("Evidence: | Fare | Euros | | Adult | 7 |\n" in one for one in engine.read_prompts)


def test_dropping_keeps_lists_and_paragraphs_whole():
    written = "- Cats fly. Children travel free.\n- Pigs swim.\n\nOwls row. It has two decks."
    assert checked(written, unsupported="drop").answer.text == (
        "- Children travel free [2].\n\nIt has two decks [4]."
    )


def test_min_support_decides_what_is_supported():
    assert checked("Children travel free.", min_support=1).end.unsupported != []
    assert checked("Cats fly.", min_support=0).end.unsupported == []


@given(markdown)
def test_checking_changes_only_markers_and_false_quotation_marks(text):
    def prose(written):
        return regex.sub(rf'{SHAPE}|["\s]', "", written)

    shown = checked(text, check_support=False).answer
    assert prose(shown.text) == prose(text)
    if '"' not in text and not regex.search(r"\[[12]\]", text):
        assert shown.text.replace(" [1]", "").replace(" [4]", "").count("\n") == text.count("\n")


class Fixed:
    def __init__(self, *findings):
        self.findings = findings

    async def averify(self, claims, sources):
        return self.findings


def test_a_verifier_of_ones_own_needs_no_engine():
    verifier = Fixed(Finding("contradicted", 0.1, (Span(2, 0, 10), Span(5, 0, 4))))
    reply = check_answer(None, "It is so [1].", FERRY, verifier=verifier)
    assert reply.answer.text == "It is so [2][5]."
    assert [c.evidence for c in reply.answer.citations] == ["The ticket", "Lost"]
    assert reply.end.unsupported == ["It is so."]


@pytest.mark.parametrize(
    ("verifier", "message"),
    [
        (Fixed(), "0 findings for 1"),
        (Fixed(Finding("supported", 1, (Span(9, 0, 1),))), "no slice"),
        (None, "needs an engine"),
        ("bart", "verifier"),
    ],
)
def test_a_faulty_verifier_is_named(verifier, message):
    with pytest.raises(InputError, match=message):
        check_answer(None, "It is so.", FERRY, verifier=verifier)


def test_too_long_an_answer_is_refused():
    with pytest.raises(InputError, match="At most 400"):
        checked("It is so. " * 100_000)
