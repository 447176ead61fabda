"""What is read of a conversation before a search."""

import pytest

from pickcite.chat.conversation import Turn
from pickcite.chat.followups import search_query
from pickcite.chat.settings import ChatSettings
from pickcite.engines import Delta, Usage
from pickcite.engines.loading import EngineSource
from tests.citations.scripted import literal
from tests.fakes import FakeEngine, byte_vocabulary


class Rewriting(FakeEngine):
    async def _generate(self, prompt, sampling, constraint, scheduling):
        self.prompts.append(byte_vocabulary().decode(prompt.token_ids))
        yield Delta(self.replies[0][: sampling.max_tokens], (), "stop", Usage())


async def searched(*texts, rewritten="When does the ferry leave on Sundays?"):
    engine = Rewriting(literal, [rewritten])
    turns = [Turn(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]
    return await search_query(EngineSource(engine), turns, ChatSettings()), engine.prompts


async def test_a_follow_up_is_rewritten_from_the_start_of_the_last_two_exchanges():
    long = f"{'Well. ' * 40}It leaves at nine. {'Well. ' * 20}Enjoy it."
    query, [shown] = await searched("Dogs?", "Yes.", "Bikes?", "Free.", "Ferry?", long, "Sundays?")
    assert query == "When does the ferry leave on Sundays?"
    seen = [word for word in ("Dogs", "Bikes", "at nine", "Enjoy") if word in shown]
    assert seen == ["Bikes", "at nine"]


async def test_a_rewrite_that_runs_on_is_cut_and_keeps_the_users_words():
    query, _ = await searched("Ferry?", "At nine.", "Sundays?", rewritten="and " * 99)
    assert query == "and " * 16 + "Sundays?"


@pytest.mark.parametrize(("repeats", "is_small_talk"), [(20, True), (40, False)])
async def test_a_long_message_is_never_taken_for_small_talk(repeats, is_small_talk):
    _, rewrites = await searched("Ferry?", "At nine.", "Thanks a lot! " * repeats)
    assert (not rewrites) == is_small_talk
