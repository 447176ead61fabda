"""What a server does with the fields that it is free to ignore, tried as the engine connects."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from pickcite.engines.requests import Sampling
from pickcite.engines.server import wire
from pickcite.errors import InputError, PickciteError, UnsupportedError

Post: TypeAlias = Callable[[dict[str, Any]], Awaitable[wire.Completion]]
"""Completes a short prompt with these fields."""

OLDEST_VLLM = "0.26"
# No model writes this unless it is made to.
_FORCED = "qzxj7"
_GRAMMARS = {"xgrammar": f'root ::= "{_FORCED}"', "guidance": f'start: "{_FORCED}"'}
_FEWEST_LABELS = 16


@dataclass(frozen=True)
class Abilities:
    grammar_fault: str | None = None
    """Why no grammar can be used, and the cure."""
    max_labels: int = wire.MAX_LABELS
    several_prompts: bool = False
    """Whether one request may hold them. Some gateways take only one."""

    def check_grammars(self) -> None:
        if self.grammar_fault:
            raise UnsupportedError(self.grammar_fault)


async def find(post: Post, prompt: list[int], url: str, grammar_backend: str) -> Abilities:
    return Abilities(
        await _grammar_fault(post, url, grammar_backend),
        await _max_labels(post),
        await _takes_several(post, prompt),
    )


async def _takes_several(post: Post, prompt: list[int]) -> bool:
    try:
        reply = await post(wire.read_body([0]) | {"prompt": [prompt, prompt]})
    except PickciteError:
        return False
    return sorted(choice.index for choice in reply.choices) == [0, 1]


async def _grammar_fault(post: Post, url: str, backend: str) -> str | None:
    if backend not in _GRAMMARS:
        return None  # Every grammar is refused by the backend's name.
    body = wire.sampling_body(Sampling(max_tokens=len(_FORCED), seed=0))
    try:
        reply = await post(body | wire.constraint_body(_GRAMMARS[backend], backend))
    except (InputError, UnsupportedError) as error:
        return f"{url} refuses a grammar in {backend}'s dialect. Check grammar_backend=. {error}"
    if "".join(choice.text for choice in reply.choices).strip() == _FORCED:
        return None
    return (
        f"{url} ignores grammars, which cited answers, tool calls and JSON need. Start it without "
        "--reasoning-parser, or with --structured-outputs-config.enable_in_reasoning=true. It must "
        f"be vLLM {OLDEST_VLLM} or later, and a gateway must pass structured_outputs on."
    )


async def _max_labels(post: Post) -> int:
    count = wire.MAX_LABELS
    while count > _FEWEST_LABELS:
        try:
            await post(wire.read_body(list(range(count))))
        except InputError:
            count //= 2
        else:
            break
    return count
