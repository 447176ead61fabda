"""Checking what another model wrote."""

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from pickcite import InputError, check_answer
from pickcite.verification import Finding, Span
from tests.citations.scripted import checked, literally, says
from tests.citations.test_pieces import BITS
from tests.samples import FERRY


def verdicts(reply):
    return [(reply.answer.claim(claim), claim.verdict) for claim in reply.answer.claims]


def test_each_claim_gets_a_verdict_and_only_a_supported_one_a_marker():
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
    assert reply.answer.text == (
        "The ferry leaves at 9.15 [4]. Children do not travel free [unverified]. Dogs must stay on "
        "a lead and wear a muzzle [unverified]. The captain is Greek [unverified]. Hope this helps!"
    )
    assert [citation.source_number for citation in reply.answer.citations] == [4]
    assert [one.text for one in reply.answer.claims[1].evidence] == ["Children travel free."]
    assert len(reply.end.unsupported) == 3


@pytest.mark.parametrize("mark", ["[unverified]", "(no source)", "⚠️"])
def test_an_answer_that_is_checked_again_stays_as_it_is(mark):
    written = "Children travel free. Cats fly [1].\n```sh\nfly --high\n```"
    once = checked(written, unsupported_mark=mark).answer
    assert (
        once.text == f"Children travel free [2]. Cats fly {mark}.\n```sh\nfly --high\n```\n{mark}"
    )
    assert checked(once.text, unsupported_mark=mark).answer == once


def test_a_mark_gives_way_to_a_marker_once_a_source_supports_its_claim():
    assert checked("Cats fly [unverified].", ["Cats fly."]).answer.text == "Cats fly [1]."


@pytest.mark.parametrize("mark", ["no", "*", "[1]", "a|b"])
def test_a_mark_that_could_pass_for_text_is_refused(mark):
    with pytest.raises(InputError, match="unsupported_mark"):
        checked("Cats fly.", unsupported_mark=mark)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("## The pool opens at noon", "## The pool opens at noon [unverified]"),
        ("Use `lib.dump()`, which saves:\n", "Use `lib.dump()`, which saves [unverified]:\n"),
        ("## Fares", "## Fares"),
    ],
)
def test_a_heading_or_a_lead_in_is_checked_if_it_states_something(written, shown):
    weigh = says(lambda asked: "lib.dump" in asked or literally(asked))
    answer = checked(written, weigh=weigh).answer
    assert (answer.text, answer.passed) == (shown, False)


@pytest.mark.parametrize(
    "written",
    [
        "<think>Cats may fly [1].</think>\n\nChildren travel free [2].",
        "Children travel free [2].\n\nSources:\n[2] Ticket office\n[4] https://a.org/times",
    ],
)
def test_a_thought_and_a_list_of_sources_are_left_alone(written):
    answer = checked(written).answer
    assert (answer.text, answer.passed) == (written, True)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("The tensor has shape [768]{}.", "The tensor has shape [768]."),
        ('Send {{"mode": "fast"}}{}.', 'Send {"mode": "fast"} to start.'),
        ('Type "" to clear it{}.', 'Type "" to clear it.'),
        ("We play rock 'n' roll{}.", "We play rock 'n' roll."),
        (
            "Le panneau dit « Fermé le lundi ! » en rouge{}.",
            "Le panneau dit en rouge: Fermé le lundi.",
        ),
    ],
)
def test_a_true_claim_keeps_its_brackets_and_quotation_marks(text, source):
    assert checked(text.format(""), ["Nothing.", source]).answer.text == text.format(" [2]")


def test_an_answer_that_is_json_stays_whole():
    written = '{\n  "children": "travel free"\n}'
    assert checked(written).answer.text == f"{written}\n[2]"


def test_a_source_that_only_shares_a_word_is_not_cited_as_well():
    sources = ["A single costs 7 euros and a return 13 euros.", "Unused tickets are refunded."]
    weigh = says(lambda asked: "Claim: A return" in asked or literally(asked))
    assert checked("A return ticket costs 13 euros.", sources, weigh).answer.text.endswith("s [1].")


@pytest.mark.parametrize("understands", [True, False])
def test_a_marker_does_not_move_to_a_source_that_says_the_opposite(understands):
    weigh = says(lambda asked: understands if "Pets" in asked else literally(asked))
    sources = ["Pets are carried aboard at no cost.", "Dogs do not travel free on the bus."]
    shown = checked("Dogs travel free [1].", sources, weigh).answer.text
    assert shown == f"Dogs travel free [{1 if understands else 'unverified'}]."


@pytest.mark.parametrize(
    "text",
    [
        "It lies in the interval [0, 100] [1].",
        "It lies in [1, 2] [1].",
        "The side is $\\sqrt[3]{V}$ or \\(a[2]\\) [1].",
        "Read items[0] and grid[1][2] first, then items[0] [1].",
        "See [2](https://a.org), [2019] and \\[2\\] [1].",
        "Run:\n~~~\nrows[2]\n~~~\n[1]",
        "Run:\n\n    rows [2]\n[1]\n",
    ],
)
def test_brackets_that_are_no_markers_are_unchanged(text):
    cited = checked(text, [text.replace(" [1].", "."), "Nor here."]).answer
    assert cited.text == text
    assert [marker.source_number for marker in cited.markers] == [1]


@pytest.mark.parametrize(
    "marker",
    [
        *["[1]", " 【1】", " [^1]", " [Source 1]", " [1, 4]", " [3-4]", " [[2]]"],
        *[" [[2]](https://a.org)", "【2†L1-L3】", " [Source 1, Source 2]"],
    ],
)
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


@pytest.mark.parametrize(("subject", "end"), [("café", "[2]."), ("pool", "[unverified].")])
def test_a_claim_that_begins_with_it_is_about_the_last_subject(subject, end):
    sources = ["The shop closes at five.", "The café is small and closes at five.", "A small pool."]
    weigh = says(lambda asked: literally(asked) and ("pool" not in asked or "five" not in asked))
    written = f"The {subject} is small. It closes at five."
    assert checked(written, sources, weigh).answer.text.endswith(f"It closes at five {end}")


def test_the_source_of_the_sentence_before_is_not_cited_again():
    shown = checked("The ferry has a café. It has two decks.", ["The ferry has a café.", FERRY[3]])
    assert shown.answer.text == "The ferry has a café [1]. It has two decks [2]."


def test_an_item_is_judged_with_the_heading_that_it_stands_under():
    sources = ["The Team plan includes phone support.", "The Basic plan is free."]
    weigh = says(lambda asked: literally(asked) and not ("Basic" in asked and "phone" in asked))
    shown = checked("## Team\n- phone support\n## Basic\n- phone support", sources, weigh)
    assert (
        shown.answer.text == "## Team\n- phone support [1]\n## Basic\n- phone support [unverified]"
    )


def test_dropping_keeps_lists_and_paragraphs_whole():
    written = "- Cats fly. Children travel free.\n- Pigs swim.\n\nOwls row. The ferry leaves."
    assert checked(written, unsupported="drop").answer.text == (
        "- Children travel free [2].\n\nThe ferry leaves [4]."
    )


def test_min_support_decides_what_is_supported():
    assert checked("Children travel free.", min_support=1).end.unsupported != []
    assert checked("Cats fly.", min_support=0).end.unsupported == []


# No brackets of the form of a marker, so that whatever has that form afterwards is ours.
PROSE = [bit for bit in BITS if not regex.search(r" \[1\]|^\[2\]|\$x", bit)]
PROSE += ["Children travel free", "7.50", " 60 ", '"two decks"', '"no deck"', "'", "“", "”", "« "]


@given(st.lists(st.sampled_from(PROSE), max_size=30).map("".join), st.booleans())
def test_checking_only_adds_markers_and_marks(text, check_support):
    shown = checked(text, check_support=check_support).answer
    ours = sorted([*((marker.start, marker.end) for marker in shown.markers), *shown.marks])
    edges = [0, *(at for place in ours for at in place), len(shown.text)]
    rest = [shown.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    # Each comes after a blank, or on a line of its own, for which an open fence is closed.
    room = r"(?:\s*(?:[\s>]*(?:`{3,}|~{3,}))?[\s>]*)"
    pattern = "".join(f"{regex.escape(_without_room(part))}{room}" for part in rest[:-1])
    assert regex.fullmatch(pattern + regex.escape(rest[-1]), text), shown.text


def _without_room(part):
    return regex.sub(r"(?r)(?:\n[ >]*(?:`{3,}|~{3,}))?\n[ >]*\Z| \Z", "", part, count=1)


class Fixed:
    def __init__(self, *findings):
        self.findings = findings

    async def averify(self, claims, sources):
        return self.findings


def test_a_verifier_of_ones_own_needs_no_engine():
    verifier = Fixed(Finding("supported", 0.9, (Span(2, 0, 10), Span(5, 0, 4))))
    reply = check_answer(None, "It is so [1].", FERRY, verifier=verifier)
    assert reply.answer.text == "It is so [2][5]."
    assert [c.evidence for c in reply.answer.citations] == ["The ticket", "Lost"]


def test_a_claim_that_could_not_be_checked_is_not_supported():
    verifier = Fixed(Finding("unchecked", None, (Span(2, 0, 10),)))
    flagged, dropped = (
        check_answer(None, "It is so [2].", FERRY, verifier=verifier, unsupported=how)
        for how in ("flag", "drop")
    )
    assert (flagged.answer.text, dropped.answer.text) == ("It is so [unverified].", "")
    assert flagged.end.unsupported == dropped.end.unsupported == ["It is so."]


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


@pytest.mark.parametrize(("first", "claims"), [("Adult dogs", 1), ("Children travel free", 2)])
def test_a_marker_ends_a_claim_only_after_three_words(first, claims):
    text = f"{first} [2] and cats travel in a carrier [1]."
    assert len(checked(text).answer.claims) == claims


@pytest.mark.parametrize(("place", "verdict"), [(2, "partly_supported"), (3, "not_found")])
def test_only_the_first_three_clauses_are_tried_by_themselves(place, verdict):
    clauses = ["gulls sell old maps", "seals steer the boat", "crabs mend the nets"]
    clauses.insert(place, "dogs must stay on a lead")
    [claim] = checked(f"{', '.join(clauses)}.").answer.claims
    assert claim.verdict == verdict
