"""Tool selection and tool calls, beside MiniLM, LLMToolSelectorMiddleware and the native format."""

import json
import secrets
import time
from collections.abc import Sequence
from contextlib import aclosing
from functools import cache
from statistics import median
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    LLMToolSelectorMiddleware,
    ModelRequest,
    ModelResponse,
)
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool

from benchmarks.harness import Bench, MiniLM, Row, encoder, parser, seconds, share, shuffled
from benchmarks.native import calls_in, write_freely
from langchain_pickcite import ChatPickcite, ToolRouterMiddleware
from pickcite.decisions import Option
from pickcite.decisions.classifier.labels import label_text
from pickcite.engines.schemas import schema_error

DATA = "bfcl_tools"
PEER_ROWS = 30
TIMED_ROWS = 5
POOL = 200
MAX_TOKENS = 160


def rows_of(bench: Bench, count: int) -> list[Row]:
    """Without the `irrelevance` subset, which its single tool gives away."""
    return [row for row in shuffled(bench.rows(DATA)) if row["subset"] != "irrelevance"][:count]


async def select(bench: Bench, middleware: AgentMiddleware[Any, Any, Any], row: Row) -> Row:
    kept: list[str] = []

    async def handler(request: Any) -> ModelResponse[Any]:
        kept.extend(tool.name for tool in request.tools)
        return ModelResponse([])

    tools: list[Any] = [
        StructuredTool(name=t["name"], description=t["description"], args_schema=t["parameters"])
        for t in row["tools"]
    ]
    llm = ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS)
    request: Any = ModelRequest(model=llm, messages=[HumanMessage(row["request"])], tools=tools)
    try:
        await middleware.awrap_model_call(request, handler)
    except OutputParserException:
        return {"kept": [], "failed": True}
    return {"kept": kept}


def summary(results: Sequence[Row]) -> str:
    first = [r["kept"][:1] == [r["label"]] for r in results if r["label"]]
    none = [not r["kept"] and not r.get("failed") for r in results if not r["label"]]
    return f"right tool first {share(first)}, none when none fits {share(none)}, {seconds(results)}"


def by_embedding(row: Row) -> list[str]:
    """The tools' names by falling cosine similarity to the request."""

    def nearness(tool: Row) -> float:
        text = label_text(Option(tool["name"], tool["description"]))
        return float(vector(text) @ vector(row["request"]))

    return [tool["name"] for tool in sorted(row["tools"], key=nearness, reverse=True)]


@cache
def vector(text: str) -> Any:
    return encoder().encode(text)


def selection(bench: Bench, count: int) -> None:
    rows = rows_of(bench, count)
    ours = ToolRouterMiddleware(engine=bench.engine)
    results = bench.run("tools-router", rows, lambda row: select(bench, ours, row))
    print(f"ToolRouterMiddleware: {summary(results)}")
    print(f"  MiniLM: {share([by_embedding(r)[0] == r['label'] for r in rows if r['label']])}")
    print(f"  on the peer's rows: {summary(results[:PEER_ROWS])}")


def stock_selector(bench: Bench, count: int) -> None:
    rows, stock = rows_of(bench, min(count, PEER_ROWS)), LLMToolSelectorMiddleware(max_tools=1)
    results = bench.run("tools-stock", rows, lambda row: select(bench, stock, row))
    print(f"LLMToolSelectorMiddleware: {summary(results)}")


def pool(bench: Bench, count: int) -> None:
    """One catalogue of the rows' own tools, the right ones first."""
    rows = [row for row in rows_of(bench, count) if row["label"]]
    right = [tool for row in rows for tool in row["tools"] if tool["name"] == row["label"]]
    catalogue: dict[str, Row] = {}
    for tool in [*right, *(tool for row in rows_of(bench, 10**6) for tool in row["tools"])]:
        if len(catalogue) < POOL:
            catalogue.setdefault(tool["name"], tool)
    rows = [row | {"tools": list(catalogue.values())} for row in rows if row["label"] in catalogue]
    ours = ToolRouterMiddleware(engine=bench.engine, embeddings=MiniLM())
    results = bench.run(f"tools-pool-{count}", rows, lambda row: select(bench, ours, row))
    found = share([r["label"] in r["kept"] for r in results])
    print(f"{len(catalogue)} tools: among the first three {found}, {seconds(results)}")
    print(f"  MiniLM: {share([row['label'] in by_embedding(row)[:3] for row in rows])}")


def calls(bench: Bench, count: int) -> None:
    async def by_read(row: Row) -> Row:
        llm = ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS)
        reply = await llm.bind_tools(row["tools"], parallel_tool_calls=False).ainvoke(
            row["request"]
        )
        return {
            "kept": [call["name"] for call in [*reply.tool_calls, *reply.invalid_tool_calls]],
            "arguments": [json.dumps(call["args"]) for call in reply.tool_calls]
            + [call["args"] for call in reply.invalid_tool_calls],
            "probability": reply.response_metadata["call_probability"],
        }

    results = bench.run("tools-calls", rows_of(bench, count), by_read)
    print(f"ChatPickcite.bind_tools: {summary(results)}, {validity(results)}")
    for bound in (0.5, 0.2, 0.1, 0.05):
        held = [r | {"kept": []} if 1 - r["probability"] > bound else r for r in results]
        print(f"  none_above={bound}: {summary(held)}")
    print(f"  MiniLM: {share([by_embedding(r)[0] == r['label'] for r in results if r['label']])}")


def specs(row: Row) -> list[Row]:
    return [{"type": "function", "function": tool} for tool in row["tools"]]


def own_format(bench: Bench, count: int) -> None:
    async def native(row: Row) -> Row:
        asked = [{"role": "user", "content": row["request"]}]
        text = await write_freely(bench.engine, asked, specs(row), MAX_TOKENS)
        made = calls_in(text)[:1]
        return {
            "kept": [name for name, _ in made],
            "arguments": [json.dumps(arguments) for _, arguments in made],
            "failed": not made and '"name"' in text,
        }

    results = bench.run("tools-native", rows_of(bench, count), native)
    print(f"The model's own format: {summary(results)}, {validity(results)}")


def timing(bench: Bench, count: int) -> None:
    """One request at a time, until the caller knows the tool: first with new tools, then cached."""

    async def by_read(row: Row, messages: list[Row]) -> None:
        llm = ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS).bind_tools(row["tools"])
        async with aclosing(llm.astream(messages)) as chunks:
            await anext(chunks)

    async def freely(row: Row, messages: list[Row]) -> None:
        await write_freely(bench.engine, messages, specs(row), MAX_TOKENS)

    async def measure(row: Row) -> Row:
        found = {}
        for way in (by_read, freely):
            # A system message of its own keeps each way from the other's cached prefix.
            system = {"role": "system", "content": f"Session {secrets.token_hex(2)}."}
            for state, greeting in (("new", ""), ("cached", "Hello. ")):
                started = time.perf_counter()
                await way(row, [system, {"role": "user", "content": greeting + row["request"]}])
                found[f"{way.__name__} {state}"] = time.perf_counter() - started
        return found

    rows = [row for row in rows_of(bench, count) if row["label"]][:TIMED_ROWS]
    results = bench.run("tools-timing", rows, measure, width=1)
    for state in ("new", "cached"):
        ours, free = (median(r[f"{way} {state}"] for r in results) for way in ("by_read", "freely"))
        print(f"{state} tools: {ours:.2f} s, free {free:.2f} s, {free / ours:.1f}x (n={len(rows)})")


def validity(results: Sequence[Row]) -> str:
    valid, cut = [], 0
    for result in results:
        schemas = {tool["name"]: tool["parameters"] for tool in result["tools"]}
        for name, arguments in zip(result["kept"], result["arguments"], strict=True):
            if "cut off" in arguments:
                cut += 1
            else:
                valid.append(name in schemas and not schema_error(arguments, schemas[name]))
    return f"valid arguments {share(valid)} with {cut} more cut by max_tokens"


PARTS = {
    part.__name__: part for part in (selection, stock_selector, pool, calls, own_format, timing)
}


def main() -> None:
    options = parser(__doc__, rows=150)
    options.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments = options.parse_args()
    bench = Bench.open(arguments)
    for part in arguments.parts:
        PARTS[part](bench, arguments.rows)


if __name__ == "__main__":
    main()
