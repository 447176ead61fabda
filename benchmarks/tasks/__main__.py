"""Runs the tasks through `create_agent`, and through a loop in which the model writes freely."""

import argparse
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError

from benchmarks.harness import Bench, Row, seconds, share
from benchmarks.native import calls_in, write_freely
from benchmarks.tasks.cases import TEST, TUNING, Task
from benchmarks.tasks.world import ToolFailure, World
from langchain_pickcite import ChatPickcite
from pickcite.engines.schemas import schema_error

MAX_CALLS = 6
MAX_TOKENS = 128


class Attempt:
    """One task's tools, with a record of the calls that ran."""

    def __init__(self, task: Task) -> None:
        self.task, self.world, self.calls = task, World(), list[Row]()
        self.specs = {
            name: convert_to_openai_tool(StructuredTool.from_function(getattr(self.world, name)))
            for name in task.tools.split()
        }

    def run(self, name: str, /, **arguments: Any) -> str:
        schema = self.specs[name]["function"]["parameters"] if name in self.specs else {"not": {}}
        invalid = schema_error(json.dumps(arguments), schema | {"additionalProperties": False})
        self.calls.append({"name": name, "arguments": arguments, "invalid": bool(invalid)})
        try:
            result = f"Error: {invalid}" if invalid else getattr(self.world, name)(**arguments)
        except ToolFailure as failure:
            return f"Error: {failure}"
        return result if isinstance(result, str) else json.dumps(result)

    def function(self, name: str) -> Callable[..., str]:
        return lambda **arguments: self.run(name, **arguments)

    def result(self, answer: str, returned: object, capped: bool) -> Row:
        task = self.task
        said = all(re.search(rf"(?<!\d){re.escape(s)}(?!\d)", answer, re.I) for s in task.says)
        done = sorted(self.world.done, key=repr) == sorted(task.does, key=repr)
        asked = not self.calls and re.search(r"\?|provide|need|specify|tell me", answer, re.I)
        finished = said and done and returned == task.returns
        return {
            "finished": bool(finished and (asked or task.kind != "missing value")),
            **{"answer": answer, "calls": self.calls, "capped": capped},
        }


async def ours(bench: Bench, task: Task, tool_strategy: bool = False, **settings: Any) -> Row:
    attempt = Attempt(task)
    tools = [
        StructuredTool(
            name=name,
            description=spec["function"]["description"],
            args_schema=spec["function"]["parameters"],
            func=attempt.function(name),
        )
        for name, spec in attempt.specs.items()
    ]
    schema: Any = task.returns and type(task.returns)
    llm = ChatPickcite(
        engine=bench.engine, max_tokens=MAX_TOKENS, max_tool_calls=MAX_CALLS, **settings
    )
    agent = create_agent(
        llm, tools, response_format=ToolStrategy(schema) if tool_strategy else schema
    )
    state = await agent.ainvoke({"messages": [task.request]})
    last = [message for message in state["messages"] if message.type == "ai"][-1]
    capped = last.response_metadata.get("max_tool_calls_reached", False)
    return attempt.result(last.text, state.get("structured_response"), capped)


async def free(bench: Bench, task: Task) -> Row:
    attempt, request, returned = Attempt(task), task.request, None
    if task.returns:
        schema = json.dumps(task.returns.model_json_schema())
        request += f"\nGive your final answer as only JSON that fits this schema: {schema}"
    messages: list[Row] = [{"role": "user", "content": request}]
    while True:
        text = await write_freely(bench.engine, messages, list(attempt.specs.values()), MAX_TOKENS)
        calls = calls_in(text)
        if not calls or len(attempt.calls) >= MAX_CALLS:
            break
        # The reply goes back as it was written, control tokens and all.
        messages.append({"role": "assistant", "content": text})
        for name, arguments in calls:
            messages.append({"role": "tool", "content": attempt.run(name, **arguments)})
    if task.returns and (found := re.search(r"\{.*\}", text, re.S)):
        with suppress(ValidationError):
            returned = task.returns.model_validate_json(found[0])
    return attempt.result(text, returned, capped=bool(calls))


def report(name: str, results: Sequence[Row]) -> None:
    calls = [call for result in results for call in result["calls"]]
    print(
        f"{name}: finished {share([result['finished'] for result in results])}, "
        f"{sum(call['invalid'] for call in calls)} of {len(calls)} calls invalid, "
        f"{sum(result['capped'] for result in results)} stopped at the limit, {seconds(results)}"
    )
    for kind in dict.fromkeys(result["task"].kind for result in results):
        finished = [result["finished"] for result in results if result["task"].kind == kind]
        print(f"  {kind}: {sum(finished)} of {len(finished)}")


WAYS = {
    "pickcite": ours,
    "free": free,
    "tool_strategy": partial(ours, tool_strategy=True),
    "eager": partial(ours, none_above=0.9),
}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    options.add_argument("--results", type=Path, default=Path(__file__).parents[1] / "results")
    options.set_defaults(data=None)
    options.add_argument("--tuning", action="store_true", help="the tasks set aside for tuning")
    options.add_argument("--every", type=int, default=1, help="run only every nth task")
    options.add_argument("--ways", nargs="+", default=list(WAYS)[:3], choices=WAYS)
    arguments = options.parse_args()
    bench, tasks = Bench.open(arguments), TUNING if arguments.tuning else TEST
    rows = [{"id": task.request, "task": task} for task in tasks[:: arguments.every]]
    for name in arguments.ways:
        chosen = [row for row in rows if name != "tool_strategy" or row["task"].returns]
        report(
            name,
            bench.run(f"tasks-{name}", chosen, lambda r, way=WAYS[name]: way(bench, r["task"])),
        )


if __name__ == "__main__":
    main()
