"""Tool selection and tool calls, beside MiniLM, LLMToolSelectorMiddleware and the native format."""

import json
from collections.abc import Sequence
from typing import Any

import regex
from langchain.agents.middleware import (
    AgentMiddleware,
    LLMToolSelectorMiddleware,
    ModelRequest,
    ModelResponse,
)
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool

from benchmarks import peers
from benchmarks.harness import Bench, MiniLM, Row, parser, seconds, share, shuffled
from langchain_pickcite import ChatPickcite, ToolRouterMiddleware
from pickcite import Sampling
from pickcite.chat.tool_calls import schema_error

DATA = "bfcl_tools"
PEER_ROWS = 30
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
    described = {tool["name"]: tool["description"] for tool in row["tools"]}
    return peers.nearest(described, [row["request"]])[0]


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
    described = {name: tool["description"] for name, tool in catalogue.items()}
    ranked = peers.nearest(described, [row["request"] for row in rows])
    print(f"  MiniLM: {share([r['label'] in n[:3] for r, n in zip(rows, ranked, strict=True)])}")


def calls(bench: Bench, count: int) -> None:
    async def by_read(row: Row) -> Row:
        llm = ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS).bind_tools(row["tools"])
        # A reply in words is cut at once, since only the choice is scored.
        async for message in llm.astream(row["request"]):
            made = getattr(message, "tool_call_chunks", [])
            break
        return {"kept": [call["name"] for call in made], "arguments": [c["args"] for c in made]}

    results = bench.run("tools-calls", rows_of(bench, count), by_read)
    print(f"ChatPickcite.bind_tools: {summary(results)}, {validity(results)}")
    print(f"  on the peer's rows: {summary(results[:PEER_ROWS])}")


def own_format(bench: Bench, count: int) -> None:
    async def native(row: Row) -> Row:
        prompt = bench.engine.render(
            [{"role": "user", "content": row["request"]}],
            tools=[{"type": "function", "function": tool} for tool in row["tools"]],
            chat_template_kwargs={"enable_thinking": False},
        )
        stream = bench.engine.agenerate(prompt, Sampling(max_tokens=MAX_TOKENS))
        return parse_native("".join([delta.text async for delta in stream]))

    results = bench.run("tools-native", rows_of(bench, min(count, PEER_ROWS)), native)
    print(f"The model's own format: {summary(results)}, {validity(results)}")


def parse_native(text: str) -> Row:
    """The first `{"name": ..., "arguments": ...}`, as Hermes-style templates ask for it."""
    if not (start := regex.search(r'\{\s*"name"', text)):
        return {"kept": [], "arguments": []}
    try:
        call, _ = json.JSONDecoder().raw_decode(text, start.start())
    except ValueError:
        return {"kept": [], "arguments": [], "failed": True}
    return {"kept": [call["name"]], "arguments": [json.dumps(call.get("arguments"))]}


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


PARTS = {part.__name__: part for part in (selection, stock_selector, pool, calls, own_format)}


def main() -> None:
    options = parser(__doc__, rows=150)
    options.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments = options.parse_args()
    bench = Bench.open(arguments)
    for part in arguments.parts:
        PARTS[part](bench, arguments.rows)


if __name__ == "__main__":
    main()
