import re

import pytest

from pickcite import ContextOverflowError, InputError
from pickcite.engines.loading import EngineSource
from pickcite.tools.definitions import Tool
from pickcite.tools.selection import ToolSelector
from tests.fakes import FakeEngine, prefers
from tests.models import user
from tests.tools.models import ScriptedModel

TOOLS = [Tool(f"tool_{number:03}", f"Does job {number}", {}) for number in range(1000)]


def native(wanted, context=100_000):
    """It calls the tool that the conversation's last mention of one names."""

    def script(prompt):
        name = [wanted, *re.findall(r"Use (\w+)", prompt)][-1]
        return f'<call>\n{{"name": "{name}", "arguments": {{}}}}\n</call>' if name else "Hello."

    return ScriptedModel("tagged", script, context)


def prompted(wanted, context=100_000):
    return FakeEngine(prefers(lambda text: wanted or "none_of_these"), context=context)


def selector(engine, **options):
    return ToolSelector(EngineSource(engine), 3, **options)


def mid_task(result):
    call = {"id": "1", "type": "function", "function": {"name": "tool_000", "arguments": "{}"}}
    return [
        *user("Find it."),
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": result, "tool_call_id": "1"},
    ]


@pytest.mark.parametrize(("model", "count"), [(native, 100), (prompted, 1000)])
async def test_tools_that_overflow_the_context_are_ranked_in_rounds(model, count):
    chosen = await selector(model("tool_077", context=2000)).select("go", TOOLS[:count])
    assert (next(iter(chosen)), len(chosen)) == ("tool_077", 3)


@pytest.mark.parametrize("model", [native, prompted])
async def test_tools_are_dropped_only_on_request_and_never_within_a_task(model):
    assert len(await selector(model(None)).select("Hi", TOOLS[:4])) == 3
    strict = selector(model(None), none_above=0.5)
    assert await strict.select("Hi", TOOLS[:4]) == {}
    assert len(await strict.select(mid_task("Done."), TOOLS[:4])) == 3
    assert len(await selector(model("tool_001"), none_above=0.5).select("go", TOOLS[:4])) == 3


async def test_a_result_is_seen_whole():
    result = "Nothing here. " * 200 + "Use tool_005. " + "Nothing here. " * 200
    assert (
        next(iter(await selector(native("tool_001")).select(mid_task(result), TOOLS[:8])))
        == "tool_005"
    )


async def test_a_conversation_over_the_context_keeps_the_request_and_both_ends_of_a_result():
    engine = native("tool_001", context=3000)
    earlier = [*user("Long ago. " * 400), {"role": "assistant", "content": "Yes."}]
    history = [*earlier, *mid_task("First. " + "x" * 900_000 + " Use tool_005.")]
    assert next(iter(await selector(engine).select(history, TOOLS[:8]))) == "tool_005"
    assert all(text in engine.prompts[-1] for text in ("Find it.", "First."))
    assert "Long ago" not in engine.prompts[-1]
    with pytest.raises(ContextOverflowError):
        await selector(engine).select("Long. " * 1000, TOOLS[:8])


def embed(texts):
    return [[0.1, 9 * bool(re.search("go$|777$", text)), "job" in text] for text in texts]


async def test_with_embeddings_only_a_shortlist_is_read():
    engine = native("tool_777")
    assert (
        next(iter(await selector(engine, embeddings=embed, shortlist=5).select("go", TOOLS)))
        == "tool_777"
    )
    assert [prompt.count("Does job") for prompt in engine.prompts] == [5]


@pytest.mark.parametrize("later", [[], [{"role": "assistant", "content": "Now?"}, *user("Yes")]])
async def test_a_tool_that_is_much_the_nearest_is_kept_whatever_the_model_says(later):
    chosen = await selector(native("tool_000"), embeddings=embed).select(
        [*user("go"), *later], TOOLS
    )
    assert {"tool_777", "tool_000"} <= chosen.keys()


async def test_too_many_tools_are_refused():
    with pytest.raises(InputError, match="1,000 tools"):
        await selector(prompted(None)).select("go", [*TOOLS, Tool("one_more", "", {})])


@pytest.mark.parametrize(("nearer_by", "first"), [(0.1, "tool_000"), (0.2, "tool_001")])
async def test_nearness_outweighs_the_models_choice_only_when_it_is_clear(nearer_by, first):
    def embedded(texts):
        cosines = (1 if text == "go" else 0.5 + nearer_by * ("001" in text) for text in texts)
        return [[cosine, (1 - cosine**2) ** 0.5] for cosine in cosines]

    chosen = await selector(prompted("tool_000"), embeddings=embedded).select("go", TOOLS[:2])
    assert next(iter(chosen)) == first


async def test_the_shortlist_has_eight_tools_by_default():
    engine = native("tool_777")
    await selector(engine, embeddings=embed).select("go", TOOLS)
    assert engine.prompts[0].count("Does job") == 8
