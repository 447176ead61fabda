import json
import math
import random

import pytest

from pickcite import InputError, Sampling, UnsupportedError
from pickcite.decisions import Layout, Option, Question, Reader
from pickcite.engines import Reading, Usage
from tests.fakes import FakeEngine, byte_vocabulary, prefers
from tests.models import user
from tests.samples import TEAMS

TEAM = Question.choice("Which team?", TEAMS)
URGENT = Question.yes_no("Is it urgent?")


async def test_the_letter_prompt_is_vllms():
    engine = FakeEngine()
    await Reader(engine, "letters").ask("Hi", [Question.choice("Which?", {"a": "One", "b": None})])
    assert (
        "Hi\n\nQuestion: Which?\nA: a - One\nB: b\nAnswer with the letter of one option only."
        in engine.read_prompts[0]
    )


async def test_what_repeats_comes_first():
    engine = FakeEngine()
    await Reader(engine, "names_raw").ask("STATE", [TEAM])
    await Reader(engine, "names_raw").ask("STATE", [TEAM, URGENT])
    assert [p.index("STATE") < p.index("Options") for p in engine.read_prompts] == [
        False,
        True,
        True,
    ]


async def test_a_bias_is_read_once_and_partly_taken_out():
    engine = FakeEngine(prefers(lambda text: "login"))
    [raw] = await Reader(engine, "names_raw").ask("x", [TEAM])
    for text in "xyz":
        [corrected] = await Reader(engine).ask(text, [TEAM])
    assert 1 / 3 < corrected.probabilities["login"] < raw.probabilities["login"]
    assert sum("N/A" in prompt for prompt in engine.read_prompts) == 1


async def test_a_catch_all_option_is_not_taken_for_a_bias():
    question = Question("choice", "", (*TEAM.options, Option("other", catch_all=True)))
    [answer] = await Reader(FakeEngine(prefers(lambda text: "other"))).ask("x", [question])
    assert answer.probabilities["other"] == pytest.approx(50 / 53)


async def test_a_strategy_can_be_replaced():
    class Signs:
        def layouts(self, state, question, state_first):
            return [Layout(state, {"yes": "+", "no": "-"})]

    engine = FakeEngine(lambda prompt, reply: 3 if reply == "+" else 1)
    [answer] = await Reader(engine, Signs()).ask("x", [URGENT])
    assert answer.probabilities == pytest.approx({"yes": 0.75, "no": 0.25})


@pytest.mark.parametrize(
    ("names", "cause"),
    [(map(str, range(1001)), "1,000 options"), ([], "1 to"), ([" "], "blank")],
)
def test_bad_options_are_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        Question.choice("", dict.fromkeys(names))


async def test_requests_past_a_limit_are_refused():
    with pytest.raises(InputError, match="400 questions"):
        await Reader(FakeEngine()).ask("x", [URGENT] * 401)
    with pytest.raises(InputError, match="at most 26"):
        await Reader(FakeEngine(), "letters").ask(
            "x", [Question.choice("", dict.fromkeys(map(str, range(27))))]
        )


async def test_the_prompts_tail_and_the_labels_tokens_are_checked():
    with pytest.raises(InputError, match="end the prompt differently"):
        await Reader(FakeEngine(), chat_template_kwargs={"suffix": "Well"}).ask("x", [URGENT])
    with pytest.raises(InputError, match="thinking must be off"):
        await Reader(FakeEngine(), chat_template_kwargs={"enable_thinking": True}).ask(
            "x", [URGENT]
        )
    with pytest.raises(UnsupportedError, match="'yes' is not one distinct token"):
        await Reader(FakeEngine(), "letters").ask("x", [URGENT])


@pytest.mark.parametrize("count", [77, 151, 255])
async def test_every_one_of_many_labels_has_a_measured_probability(engine, count):
    question = Question.choice("Which room?", dict.fromkeys(str(n) for n in range(count)))
    [answer] = await Reader(engine, "names_raw").ask("Room 42, please.", [question])
    found = list(answer.probabilities.values())
    assert all(0 < p < 1 for p in found)
    assert math.fsum(found) == pytest.approx(1)
    assert len(set(found)) == count


@pytest.mark.parametrize("wanted", ["card", "card fee", "请假", 'say "hi"'])
async def test_names_may_share_a_prefix_hold_quotes_or_not_be_latin(wanted):
    reply = byte_vocabulary().encode(json.dumps({"option": wanted}, ensure_ascii=False))
    starts = {byte_vocabulary().decode(reply[:end]) for end in range(len(reply) + 1)}
    engine = FakeEngine(lambda prompt, written: 50 if written in starts else 1)
    question = Question.choice("", dict.fromkeys(["card", "card fee", "请假", "请a", 'say "hi"']))
    [answer] = await Reader(engine, "names_raw").ask("x", [question])
    assert answer.choice == wanted


async def test_a_real_model_reads_names_that_are_not_latin(small_engine):
    question = Question.choice(
        "What is it about?", {"天气": "The weather", "天文": "Stars and planets"}
    )
    for text, label in {"It is raining and cold.": "天气", "Mars is a red planet.": "天文"}.items():
        assert (await Reader(small_engine).ask(text, [question]))[0].choice == label


async def test_the_order_of_the_options_does_not_matter(engine):
    turned = Question.choice("Which team?", dict(reversed(TEAMS.items())))
    first, second = await Reader(engine).ask("Refund me.", [TEAM, turned])
    assert first.probabilities == pytest.approx(second.probabilities, abs=1e-4)


@pytest.mark.parametrize("strategy", ["names", "letters"])
async def test_a_long_state_is_prefilled_once(engine, strategy):
    state = f"{strategy}: " + "The parcel has still not come. " * 40
    first, second = await Reader(engine, strategy).ask(state, [URGENT, TEAM])
    [later] = await Reader(engine, strategy).ask(state, [Question.yes_no("Is it polite?")])
    assert first.usage.cached_tokens < 40 < 280 < first.usage.cache_write_tokens
    assert min(second.usage.cached_tokens, later.usage.cached_tokens) > 280


async def test_sampling_settings_beside_a_read_do_not_reach_it(engine):
    [alone] = await Reader(engine).ask("Fire!", [URGENT])
    chat = engine.agenerate(
        engine.render(user("Tell a story.")), Sampling(temperature=0.1, top_k=1)
    )
    await anext(chat)
    [beside] = await Reader(engine).ask("Fire!", [URGENT])
    await chat.aclose()
    assert beside.probabilities == pytest.approx(alone.probabilities, abs=1e-4)


@pytest.mark.parametrize(("copied", "credited"), [("C", True), ("P", False)])
async def test_a_copied_description_counts_as_label_mass_if_it_is_the_chosen_options(
    copied, credited
):
    class Copying(FakeEngine):
        async def _read(self, reads, scheduling):
            def chance(label):
                return {copied: 0.9, "b": 0.05}.get(self.renderer.vocabulary.decode([label]), 1e-4)

            return [Reading([math.log(chance(x)) for x in r.labels], 0, Usage()) for r in reads]

    question = Question.choice("Which?", {"billing": "Charges", "delivery": "Parcels"})
    [answer] = await Reader(Copying()).ask("x", [question])
    assert answer.choice == "billing"
    assert answer.label_mass == pytest.approx(0.95 if credited else 0.05, abs=0.01)


@pytest.mark.parametrize("strategy", ["names", "names_raw"])
@pytest.mark.parametrize("seed", range(5))
async def test_branches_that_cannot_matter_are_skipped_within_the_bound(strategy, seed):
    counts = []

    class Counting(FakeEngine):
        async def _read(self, reads, scheduling):
            counts.append(len(reads))
            return await super()._read(reads, scheduling)

    engine = Counting(lambda prompt, reply: random.Random(f"{seed}{prompt}{reply}").random() ** 40)
    names = [first + second for first in "abcdefghijkl" for second in "xyz"]
    question = Question.choice("Which?", dict.fromkeys(names))
    [exact] = await Reader(engine, strategy).ask("Some input", [question])
    counts.clear()
    [quick] = await Reader(engine, strategy, exact=False).ask("Some input", [question])
    assert sum(counts) < 13
    assert quick.probabilities == pytest.approx(exact.probabilities, abs=1e-3)
    assert quick.label_mass == pytest.approx(exact.label_mass, abs=1e-3)


@pytest.mark.parametrize(("length", "is_first"), [(300, False), (500, True)])
async def test_a_long_state_comes_before_even_a_lone_question(length, is_first):
    engine = FakeEngine()
    await Reader(engine, "names_raw").ask("STATE".ljust(length, "."), [URGENT])
    [prompt] = engine.read_prompts
    assert (prompt.index("STATE") < prompt.index("urgent")) == is_first


async def test_a_third_of_a_bias_is_taken_out_in_log_odds():
    question = Question.choice("Which?", {"a": None, "b": None})
    [answer] = await Reader(FakeEngine(lambda _, reply: 8 if reply[-1] == "a" else 1)).ask(
        "x", [question]
    )
    assert answer.probabilities["a"] == pytest.approx(4 / 5)


@pytest.mark.parametrize(("mass", "is_asked_again"), [(0.6, False), (0.4, True)])
async def test_descriptions_are_read_where_the_names_hold_less_than_half(mass, is_asked_again):
    replies = []
    engine = FakeEngine(lambda _, reply: replies.append(reply) or mass / 3)
    await Reader(engine).ask("x", [TEAM])
    assert any(reply.endswith("C") for reply in replies) == is_asked_again


@pytest.mark.parametrize(("slight", "reads"), [(1e-4, 2), (4e-4, 4)])
async def test_branches_are_left_unread_while_they_hold_less_than_a_thousandth(slight, reads):
    replies = set()

    def weigh(prompt, reply):
        replies.add(reply[:-1])
        return 1.0 if reply[-1] in "axy" else slight

    question = Question.choice("Which?", dict.fromkeys(a + b for a in "abcde" for b in "xy"))
    await Reader(FakeEngine(weigh), "names_raw", exact=False).ask("x", [question])
    assert len(replies) == reads
