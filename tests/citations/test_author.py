"""The writing model's choice of a source, and its second tries."""

import pytest

from pickcite import InputError
from pickcite.chat import generate_cited
from tests.citations.scripted import answer, checked, literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

TWINS = ["The ferry leaves at 9.15.", "The harbour is old.", "The ferry leaves at 9.15."]
TIME, FALSE, TRUE = (
    "The ferry leaves at 9.15",
    "An adult ticket costs 9 euros",
    "An adult ticket costs 7.50 euros",
)


def choosing(numbers):
    """A model that would name these sources after sentences that end so."""

    def weigh(prompt, reply):
        if not reply.lstrip().startswith("["):
            return literal(prompt, reply)
        written = prompt.removesuffix(". This is stated in source")
        [number] = (n for ending, n in numbers.items() if written.endswith(ending))
        return 9 if f"[{number}]".startswith(reply.lstrip()) else 1

    return weigh


@pytest.mark.parametrize("number", [1, 3])
def test_of_two_sources_that_support_a_claim_the_models_choice_is_cited(number):
    cited = answer(f"{TIME}.", TWINS, weigh=choosing({"9.15": number})).answer
    assert cited.text == f"{TIME} [{number}]."


def test_a_wrong_choice_is_corrected_and_without_the_check_overlap_has_no_say():
    weigh = choosing({"9.15": 2})
    assert answer(f"{TIME}.", TWINS, weigh=weigh).answer.text == f"{TIME} [1]."
    assert answer(f"{TIME}.", TWINS, weigh=weigh, check_support=False).answer.text == f"{TIME} [2]."


@pytest.mark.parametrize("numbers", [(1, 12), (120, 10), (12, 1)])
def test_each_sentence_has_a_choice_of_its_own_among_numbers_of_several_tokens(numbers):
    weigh = choosing(dict(zip(("Go", "Stay"), numbers, strict=True)))
    cited = answer("Go. Stay.", ["Words."] * 120, weigh=weigh, check_support=False).answer
    assert cited.text == "Go [{}]. Stay [{}].".format(*numbers)


def test_an_answer_that_fills_the_context_still_gets_its_marker():
    engine = FakeEngine(choosing({"9.15": 3}), [[f"{TIME}."]], context=len(TIME) + 34)
    reply = generate_cited(engine, "?", TWINS, check_support=False)
    assert reply.answer.text == f"{TIME} [3]."


def rewritten(*replies, prompt="When, and how much?"):
    engine = FakeEngine(literal, [[reply] for reply in replies])
    prompt = prompt if isinstance(prompt, str) else prompt(engine)
    reply = generate_cited(engine, prompt, FERRY, unsupported="rewrite")
    assert not engine.replies
    return reply, engine.prompts


def test_a_sentence_that_fails_is_written_again_with_its_evidence_in_view():
    reply, (first, second) = rewritten(
        f"- {TIME}.\n- {FALSE}.\n- Children travel free.", f"Here it is:\n\n{TRUE}. Enjoy the trip!"
    )
    assert reply.answer.text == f"- {TIME} [4].\n- {TRUE} [2].\n- Children travel free [2]."
    assert reply.end.unsupported == []
    assert second.startswith(f"{first}- {TIME}.\n- {FALSE}.")
    assert f"[2] {TRUE}." in second


def test_a_second_try_may_succeed():
    reply, _ = rewritten(f"{FALSE}.", "An adult ticket costs 8 euros.", f"{TRUE}.")
    assert reply.answer.text == f"{TRUE} [2]."


@pytest.mark.parametrize(
    "tries",
    [
        ["An adult ticket costs 8 euros.", "An adult ticket costs 6 euros."],
        [f"{FALSE}."],
        ["Thanks.", "I hope that helps."],
        [""],
    ],
)
def test_a_sentence_that_still_fails_is_marked_as_it_was_written(tries):
    reply, _ = rewritten(f"{FALSE}. {TIME}.", *tries)
    assert reply.answer.text == f"{FALSE} [unverified]. {TIME} [4]."
    assert reply.end.unsupported == [f"{FALSE}."]


def test_a_sentence_that_is_only_a_repetition_once_put_right_is_left_out_and_listed():
    reply, _ = rewritten(f"{TRUE}. {FALSE}. {TIME}.", f"{TRUE}.")
    assert reply.answer.text == f"{TRUE} [2]. {TIME} [4]."
    assert reply.end.unsupported == [f"{FALSE}."]


def test_a_tables_row_is_written_again_as_a_row():
    table = "| ticket | costs |\n|---|---|\n| adult | {} euros{} |"
    reply, _ = rewritten(table.format(9, ""), "It costs less.\n| adult | 7.50 euros |")
    assert reply.answer.text == table.format("7.50", " [2]")


def test_a_prompt_of_tokens_is_rewritten_too():
    def tokens(engine):
        return engine.render([{"role": "user", "content": "How much?"}])

    assert rewritten(f"{FALSE}.", f"{TRUE}.", prompt=tokens)[0].answer.text == f"{TRUE} [2]."


def test_rewriting_needs_a_check_and_an_author():
    with pytest.raises(InputError, match="needs check_support"):
        generate_cited(FakeEngine(), "?", FERRY, unsupported="rewrite", check_support=False)
    with pytest.raises(InputError, match="leaves an answer's words"):
        checked(f"{FALSE}.", unsupported="rewrite")
