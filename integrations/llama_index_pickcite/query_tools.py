"""A cited query engine that an agent uses as a tool."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import regex
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import BaseTool, QueryEngineTool

from llama_index_pickcite.nodes import to_source
from pickcite.adapters import Turn

_MARKER = regex.compile(r"[\[({^](\d+)")


class NumberingQueryEngine(RetrieverQueryEngine):
    """Marker `[n]` in its answer is the nth node that it retrieves."""


def cited_engines(tools: Sequence[BaseTool]) -> dict[str, NumberingQueryEngine]:
    return {
        tool.metadata.get_name(): tool.query_engine
        for tool in tools
        if isinstance(tool, QueryEngineTool) and isinstance(tool.query_engine, NumberingQueryEngine)
    }


async def with_cited_nodes(
    turns: Sequence[Turn], engines: Mapping[str, NumberingQueryEngine]
) -> list[Turn]:
    """The nodes that each engine's answer cites, in that answer's place.

    An agent keeps only the answer's text, so they are retrieved again. An answer with no marker,
    or from before the user last spoke, stays as it is and is no source.
    """
    calls = {call.id: call for turn in turns for call in turn.calls if call.name in engines}
    asked = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=0)
    found = list(turns)
    for at, turn in enumerate(turns):
        if turn.role != "tool" or (call := calls.get(turn.call_id or "")) is None:
            continue
        found[at] = replace(turn, sources=[])
        if at > asked and (markers := _MARKER.findall(turn.text)):
            query = str(call.arguments.get("input", call.arguments))
            nodes = await engines[call.name].aretrieve(QueryBundle(query))
            cited = [one.node for number, one in enumerate(nodes, 1) if str(number) in markers]
            found[at] = replace(turn, text="", sources=[*map(to_source, cited)])
    return found
