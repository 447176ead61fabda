"""The model left alone: free generation with tools in its template, parsed as JSON calls."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from benchmarks.harness import Row
from pickcite import Engine, Sampling
from pickcite.prompts.vocabulary import Markup


async def write_freely(
    engine: Engine, messages: Sequence[Row], tools: Sequence[Row], max_tokens: int
) -> str:
    prompt = engine.render(messages, tools=tools, chat_template_kwargs={"enable_thinking": False})
    stream = engine.agenerate(prompt, Sampling(max_tokens=max_tokens))
    return Markup("".join([delta.text async for delta in stream]))


def calls_in(text: str) -> list[tuple[str, dict[str, Any]]]:
    """Each whole `{"name": ..., "arguments": ...}`, with or without tags around it."""
    found, end = [], 0
    for start in re.finditer(r'\{\s*"name"', text):
        with suppress(ValueError, KeyError, TypeError):
            if start.start() >= end:
                call, end = json.JSONDecoder().raw_decode(text, start.start())
                arguments = call["arguments"]
                arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
                found.append((call["name"], dict(arguments)))
    return found
