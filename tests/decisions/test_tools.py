import pytest

from pickcite import InputError
from pickcite.decisions.tools import ToolSelector, recent
from pickcite.engines.loading import EngineSource
from tests.fakes import FakeEngine, prefers
from tests.models import user

TOOLS = {f"tool_{number:03}": f"Does job {number}" for number in range(1000)}


def selector(wanted, context=100_000, **options):
    choosing = prefers(lambda text: wanted if text == "go" else None)

    def weigh(prompt, reply):
        if "call this tool now?" not in prompt:
            return choosing(prompt, reply)
        needed = f"Tool: {wanted}" in prompt or "pea soup" in prompt
        return 9.0 if reply == "NY"[needed] else 1.0

    engine = FakeEngine(weigh, context=context)
    return ToolSelector(EngineSource(engine), 3, **options)


async def test_tools_that_overflow_the_context_are_ranked_in_rounds():
    chosen = await selector("tool_777", context=2000).select("go", TOOLS)
    assert (next(iter(chosen)), len(chosen)) == ("tool_777", 3)


async def test_no_tool_is_selected_when_none_fits():
    assert await selector(None).select("go", {"a": None, "b": None}) == {}
    assert len(await selector(None, none_above=1).select("go", {"a": None, "b": None})) == 2


@pytest.mark.parametrize(("wanted", "count"), [("none_of_these", 0), ("a", 2)])
async def test_a_model_that_fails_the_plain_checks_goes_by_the_list(wanted, count):
    selecting = ToolSelector(EngineSource(FakeEngine(prefers(lambda text: wanted))), 3)
    assert len(await selecting.select("go", {"a": None, "b": None})) == count


async def test_a_runner_up_leads_if_it_is_needed_and_the_likeliest_is_not():
    selecting = selector("search")
    engine, needs_search = selecting.source.get(), selecting.source.get().weigh
    lists_menu = prefers(lambda text: "menu")
    engine.weigh = lambda p, reply: (needs_search if "tool now?" in p else lists_menu)(p, reply)
    assert list(await selecting.select("go", {"menu": None, "search": None})) == ["search", "menu"]


async def test_with_embeddings_only_a_shortlist_is_read():
    def embed(texts):
        return [[1.0, float(text == "go" or "777" in text)] for text in texts]

    selecting = selector("tool_777", embed=embed, shortlist=5)
    assert next(iter(await selecting.select("go", TOOLS))) == "tool_777"
    assert {p.count("Does job") for p in selecting.source.get().read_prompts} == {5, 1, 0}


async def test_too_many_tools_are_refused():
    with pytest.raises(InputError, match="1,000 tools"):
        await selector(None).select("go", TOOLS | {"one_more": None})


def test_a_long_run_of_tool_results_does_not_push_out_the_request():
    kept = recent([*user("Find it"), *[{"role": "tool", "content": "x" * 9000}] * 30])
    assert kept[0]["content"] == "Find it"
    assert sum(len(message["content"]) for message in kept) < 6000
