"""What is shown of what the model writes."""

import pytest
import regex

from pickcite import InputError
from tests.citations.scripted import answer, believing, literally, says
from tests.samples import FERRY

TWO = "The ferry leaves at 9.15 [4]. An adult ticket costs 7.50 euros [2]."


def doubts(word):
    return says(lambda asked: word not in asked.partition("Claim:")[2] and literally(asked))


def test_each_citation_has_its_claim_and_the_exact_sentence():
    cited = answer(TWO).answer
    assert cited.text == TWO
    assert [(cited.claim(c), c.source_number, c.evidence) for c in cited.citations] == [
        ("The ferry leaves at 9.15", 4, "The ferry leaves at 9.15 every morning."),
        ("An adult ticket costs 7.50 euros", 2, "An adult ticket costs 7.50 euros."),
    ]
    assert [(c.verdict, c.support > 0.99) for c in cited.claims] == [("supported", True)] * 2


def test_the_cited_subset_is_data_and_can_be_renumbered():
    cited = answer(TWO).answer
    assert list(cited.cited_sources) == [4, 2]
    renumbered = cited.renumbered()
    assert renumbered.text == TWO.replace("[4]", "[1]")
    assert {n: s.text for n, s in renumbered.cited_sources.items()} == {1: FERRY[3], 2: FERRY[1]}


def test_renumbering_moves_the_spans_when_a_marker_shrinks():
    cited = answer(
        TWO.replace("[4]", "[14]").replace("[2]", "[12]"), ["Nothing."] * 10 + FERRY
    ).answer
    renumbered = cited.renumbered()
    assert list(map(renumbered.claim, renumbered.citations)) == list(
        map(cited.claim, cited.citations)
    )


def test_a_marker_that_names_the_wrong_source_is_moved_unless_checks_are_off():
    wrong = "The ferry leaves at 9.15 [1]."
    assert answer(wrong).answer.text == "The ferry leaves at 9.15 [4]."
    unchecked = answer(wrong, check_support=False).answer
    assert (unchecked.text, unchecked.citations[0].support) == (wrong, None)


def test_a_claim_from_two_sources_keeps_both_markers_and_loses_a_needless_third():
    written = "The ferry leaves at 9.15 and an adult ticket costs 7.50 euros [4][2][3]."
    assert set(answer(written).answer.cited_sources) == {2, 4}


def test_a_second_source_that_holds_a_part_of_the_claim_is_added():
    claim = "The ferry leaves at 9.15 every morning and an adult ticket costs 7.50 euros"
    assert set(answer(f"{claim} [4].").answer.cited_sources) == {2, 4}


def test_the_second_part_of_a_question_is_not_cited_to_the_source_of_the_first():
    question = "When does the ferry leave every morning? May I bring my dog?"
    written = "The ferry leaves at 9.15 every morning [4]. Dogs must stay on a lead [4]."
    assert list(answer(written, question=question).answer.cited_sources) == [4, 1]


def test_an_unsupported_sentence_is_flagged_or_dropped():
    flagged, dropped = (
        answer(TWO, weigh=doubts("adult"), unsupported=how) for how in ("flag", "drop")
    )
    assert flagged.answer.text == TWO.replace("[2]", "[unverified]")
    assert list(flagged.answer.cited_sources) == [4]
    assert dropped.answer.text == "The ferry leaves at 9.15 [4]."
    assert (
        flagged.end.unsupported == dropped.end.unsupported == ["An adult ticket costs 7.50 euros."]
    )


@pytest.mark.parametrize(
    ("here", "plain_yes", "plain_no", "abstains"),
    [
        (0.3, 0.99, 0.01, True),
        (0.6, 0.99, 0.01, False),
        (0.03, 0.04, 0.001, False),
        (0.002, 0.04, 0.001, True),
        (0.8, 0.999, 0.8, True),
    ],
)
def test_abstention_allows_for_the_models_leaning(here, plain_yes, plain_no, abstains):
    def weigh(prompt, reply):
        if "one word, in English" in prompt:
            return 1e-3
        plain = plain_no if "chess" in prompt or "founded" in prompt else plain_yes
        yes = here if FERRY[0] in prompt else plain
        return {"U": 9 * (1 - yes) / yes, "Y": yes, "N": 1 - yes}.get(reply, 1e9)

    options = {"uncited_replies": "never", "check_support": False}
    assert answer(TWO, weigh=weigh, **options).end.abstained == abstains


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("Is the ferry late?", "The ferry leaves at 9.15 [4]."),
        ("Why is the ferry late?", "The sources do not answer this."),
    ],
)
def test_a_yes_or_no_question_is_not_declined_before_it_is_answered(question, shown):
    def weigh(prompt, reply):
        asked = prompt.rpartition("<|start|>user\n")[2]
        if "one word, in English" in prompt:
            return 999 if regex.match("Is |are ", asked) else 1e-3
        is_stated = regex.search(r"Question: (On|Where)", asked)
        return 999 if (reply == "Y") == bool(is_stated) else 1

    options = {"uncited_replies": "never", "check_support": False}
    reply = answer("The ferry leaves at 9.15 [4].", weigh=weigh, question=question, **options)
    assert reply.answer.text == shown


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("When does it leave?", "The ferry leaves at 9.15 [4]."),
        ("Who is the captain?", "The sources do not answer this."),
    ],
)
def test_a_model_that_calls_everything_unanswerable_is_asked_for_a_yes_or_no(question, shown):
    def weigh(prompt, reply):
        if "one word, in English" in prompt:
            return 1e-3
        if "Unanswerable" in prompt:
            return 999
        return 999 if (reply == "N") == ("Question: Who" in prompt) else 1

    options = {"uncited_replies": "never", "check_support": False}
    reply = answer("The ferry leaves at 9.15 [4].", weigh=weigh, question=question, **options)
    assert reply.answer.text == shown


def test_a_keyword_that_has_no_short_answer_is_not_declined():
    def weigh(prompt, reply):
        is_stated = bool(regex.search(r"Question: (On|Where)", prompt))
        is_doable = is_stated or (reply != "U" and "Question: timetable" in prompt)
        return 999 if (reply == "Y") == is_doable else 1

    options = {"uncited_replies": "never", "check_support": False}
    reply = answer("The ferry leaves at 9.15 [4].", weigh=weigh, question="timetable", **options)
    assert reply.answer.text == "The ferry leaves at 9.15 [4]."


@pytest.mark.parametrize(
    ("written", "how", "shown"),
    [
        ("The sources do not answer this.", "flag", "No idea."),
        ("The sources do not say. Hope that helps!", "drop", "No idea."),
        ("The sources do not say.", "flag", "The sources do not say."),
    ],
)
def test_declining_is_an_abstention_in_any_words(written, how, shown):
    reply = answer(written, abstention="No idea.", unsupported=how)
    assert (reply.answer.text, reply.end.abstained) == (shown, True)


def test_what_the_sources_lack_is_said_without_a_marker():
    reply = answer("The ferry leaves at 9.15. The sources do not say when it returns.")
    assert reply.answer.text == (
        "The ferry leaves at 9.15 [4]. The sources do not say when it returns."
    )
    assert (reply.end.unsupported, reply.end.abstained) == ([], False)


def test_a_question_that_the_sources_do_not_answer_can_be_left_to_the_model():
    asked = {"written": "Leonardo painted it.", "question": "Who painted the Mona Lisa?"}
    asked["weigh"] = says(lambda turn: "Mona Lisa?\n" not in turn and literally(turn))
    assert answer(**asked).end.abstained
    reply = answer(**asked, uncited_replies="any")
    assert (reply.answer.text, reply.end.abstained) == ("Leonardo painted it [unverified].", False)


def test_thanks_get_a_plain_reply_and_a_rewording_is_cited():
    thanks = answer("You're welcome!", question="Thanks!")
    assert (thanks.answer.text, thanks.end.abstained) == ("You're welcome!", False)
    shorter = answer("It leaves at 9.15.", question="Make that shorter", weigh=believing("9.15"))
    assert shorter.answer.text == "It leaves at 9.15 [4]."


def test_what_a_reply_to_small_talk_states_is_checked():
    reply = answer("You're welcome! The captain is Greek.", question="Thanks!")
    assert reply.answer.text == "You're welcome! The captain is Greek [unverified]."


def test_a_marker_may_be_a_sentences_subject():
    written = "[4] mentions that the ferry leaves at 9.15."
    assert answer(written, weigh=believing("mentions")).answer.text == written


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (f"{TWO} " * 40, TWO),
        ("Children travel free. " * 40, "Children travel free [2]."),
        (TWO + "\n" * 2000, TWO),
        (
            "".join(f"{n}. Children travel free.\n" for n in range(1, 40)),
            "1. Children travel free [2].",
        ),
    ],
)
def test_an_answer_that_repeats_itself_ends(written, shown):
    reply = answer(written, finish="length")
    assert (reply.answer.text, reply.end.finish_reason) == (shown, "repetition")


def test_a_loop_within_a_sentence_ends_soon_and_is_marked():
    reply = answer(TWO + " It has" + " very" * 2000, finish="length")
    assert reply.end.finish_reason == "repetition"
    assert reply.answer.text.endswith(" [unverified]")
    assert len(reply.answer.text) < 600


@pytest.mark.parametrize(("last", "finish"), [("Unplug [1].", "stop"), ("Unpl", "length")])
def test_steps_that_come_twice_are_no_loop(last, finish):
    steps = "1. Hold [1].\n2. Wait [1].\n3. Hold [1].\n4. Wait [1].\n5. "
    reply = answer(steps + last, ["Hold. Wait. Unplug."], finish, believing(" "))
    assert reply.answer.text.startswith(steps + last)
    assert reply.end.finish_reason == finish


def test_what_was_being_repeated_is_reported():
    assert answer(f"{TWO} " * 40, finish="length").end.cut_text == " ".join([TWO] * 3)


def test_the_same_lines_under_another_heading_are_no_loop():
    items = "- Children travel free [2].\n- Dogs must stay on a lead [1]."
    written = f"# Summer\n{items}\n# Winter\n{items}"
    assert answer(written, weigh=believing("er: ")).answer.text == written


def test_a_cut_in_the_first_sentence_still_shows_what_there_is():
    assert answer("The ferry leaves at", finish="length").answer.text == "The ferry leaves at [4]"


def test_dropping_every_sentence_is_an_abstention():
    reply = answer(TWO, weigh=doubts("r"), unsupported="drop", abstention="No idea.")
    assert (reply.answer.text, reply.end.abstained) == ("No idea.", True)


@pytest.mark.parametrize("sources", [[], ["", " \n"]])
def test_no_sources_is_an_abstention(sources):
    reply = answer("", sources, abstention="No idea.")
    assert (reply.answer.text, reply.answer.citations, reply.end.abstained) == (
        "No idea.",
        (),
        True,
    )


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('"The ferry leaves" [1].', '"The ferry leaves" [4].'),
        ('It has "two decks." [4]', 'It has "two decks." [4]'),
        ('It has "Two Decks" [4].', 'It has "Two Decks" [4].'),
        ('The ferry "sails at dawn" [4].', 'The ferry "sails at dawn" [unverified].'),
        ('The ferry "" leaves [4].', 'The ferry "" leaves [4].'),
        ('The "arbour" was built [4].', 'The "arbour" was built [unverified].'),
        ("The ferry's 'two decks' [4].", "The ferry's 'two decks' [4]."),
    ],
)
@pytest.mark.parametrize("check_support", [True, False])
def test_a_false_quotation_fails_its_claim_and_keeps_its_marks(written, shown, check_support):
    assert answer(written, weigh=believing(" "), check_support=check_support).answer.text == shown


def test_under_quotes_only_a_quotation_gets_a_marker_and_the_rest_need_none():
    written = 'Good news. Here "Children travel free" all year.'
    cited = answer(written, weigh=believing("Here"), policy="quotes_only").answer
    assert cited.text == 'Good news. Here "Children travel free" all year [2].'
    assert cited.citations[0].evidence == "Children travel free."


def test_brackets_in_code_or_in_a_source_are_not_citations():
    cited = answer("Use `a[2]` here [1].", ["Use a[2], see [2] here.", "x"]).answer
    assert [(c.source_number, c.evidence) for c in cited.citations] == [
        (1, "Use a[2], see [2] here.")
    ]
    assert [cited.text[m.start : m.end] for m in cited.markers] == ["[1]"]


@pytest.mark.parametrize(
    ("style", "end"), [("paren", "( 9 ) (4)."), ("curly", "(9) {4}."), ("caret", "(9) ^4.")]
)
def test_markers_have_styles_and_prose_cannot_pass_for_one(style, end):
    sources = [*FERRY[:3], "The ferry leaves at 9."]
    shown = answer("The ferry leaves (9) [4].", sources, marker_style=style).answer.text
    assert shown == f"The ferry leaves {end}"


@pytest.mark.parametrize("finish", ["length", "stop_string"])
@pytest.mark.parametrize(
    ("cut", "flagged"),
    [
        ("An adult ticket costs 7.50 euros [2", "An adult ticket costs 7.50 euros [unverified]"),
        ("Source [1] states that", "Source states that [unverified]"),
    ],
)
def test_a_sentence_that_is_cut_is_reported_and_never_cited(finish, cut, flagged):
    first = "The ferry leaves at 9.15 [4]."
    for how, shown in {"flag": f"{first} {flagged}", "drop": first}.items():
        reply = answer(f"{first} {cut}", finish=finish, weigh=believing(" "), unsupported=how)
        assert (reply.answer.text, list(reply.answer.cited_sources)) == (shown, [4])
        assert (reply.end.finish_reason, reply.end.cut_text) == (finish, cut)


@pytest.mark.parametrize(
    ("source", "claim", "evidence"),
    [
        ("港口建于1902年。渡轮每天九点出发。票价七元。", "每天九点出发[1]。", "渡轮每天九点出发。"),
        (
            "بني الميناء قديما. تغادر العبارة صباحا.",
            "تغادر العبارة صباحا [1].",
            "تغادر العبارة صباحا.",
        ),
        ("बंदरगाह पुराना है। नाव नौ बजे जाती है।", "नाव नौ बजे जाती है [1]।", "नाव नौ बजे जाती है।"),
        (
            "港は古い。フェリーは九時に出ます。",
            "フェリーは九時に出ます[1]。",
            "フェリーは九時に出ます。",
        ),
    ],
)
def test_evidence_is_found_in_other_scripts(source, claim, evidence):
    assert [c.evidence for c in answer(claim, [source]).answer.citations] == [evidence]


def test_too_many_sources_are_refused():
    with pytest.raises(InputError, match="500 sources"):
        answer("", map(str, range(501)))


def test_too_much_text_is_refused_before_any_work():
    with pytest.raises(InputError, match="9,000,000 characters"):
        answer("", ["x" * 900_000] * 10)


@pytest.mark.parametrize(("times", "finish"), [(3, "stop"), (4, "repetition")])
def test_a_sentence_is_a_loop_at_its_fourth_time(times, finish):
    assert answer("Children travel free [2]. " * times).end.finish_reason == finish


@pytest.mark.parametrize(
    ("words", "times", "finish"), [(1, 50, "stop"), (1, 150, "repetition"), (60, 8, "repetition")]
)
def test_a_run_within_a_sentence_may_be_a_few_lines_long(words, times, finish):
    run = "".join(f" w{n:03}" for n in range(words)) * times
    assert answer(f"It has{run}.").end.finish_reason == finish
