"""Our own questions, and how a model's leaning is taken out of them."""

import math
from dataclasses import replace
from datetime import date

import pytest

from pickcite.decisions import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.prompts.hub_template import HubTemplate
from tests.fakes import FakeEngine

WET = YesNo("Is it wet?", plain_yes=["rain"], plain_no=["sand"])


def leaning(**log_odds):
    def weigh(prompt, reply):
        [odds] = (one for word, one in log_odds.items() if word in prompt)
        return 1000 * math.exp(odds) if reply == "Y" else 1000

    return Reader(FakeEngine(weigh))


@pytest.mark.parametrize(("rain", "sand", "shift"), [(9, -9, 0), (9, 1, -3), (-1, -9, 3)])
async def test_answers_are_shifted_just_enough_to_get_the_plain_cases_clearly_right(
    rain, sand, shift
):
    odds, _ = await WET.log_odds(leaning(rain=rain, sand=sand, fog=1), "fog")
    assert odds == pytest.approx(1 + shift)


@pytest.mark.parametrize(("mass", "expected"), [(0.08, 0.5), (0.03, None)])
async def test_a_model_that_would_say_something_else_has_no_opinion(mass, expected):
    reader = Reader(FakeEngine(lambda prompt, reply: mass / 2))
    assert (await YesNo("Is it wet?").probability(reader, "fog"))[0] == expected


async def test_our_examples_have_the_same_prompt_every_day_and_other_prompts_have_the_date():
    engine, turns = FakeEngine(), "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
    dated = HubTemplate.alone("{{ strftime_now('%Y-%m-%d %H') }}" + turns + "\n")
    engine.renderer = replace(engine.renderer, template=dated)
    await replace(WET, examples=[("sea", True)]).log_odds(Reader(engine), "fog")
    assert {prompt[:13] for prompt in engine.read_prompts} == {"2027-01-01 00"}
    # It may go on from a chat, whose cached prompt has the date.
    await YesNo("Is it overdue?").log_odds(Reader(engine), "Due in May")
    assert engine.read_prompts[-1].startswith(date.today().isoformat())
