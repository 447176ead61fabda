"""Constant reads on disk, so that they are made once for a model and not in each process."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pickcite.engines.checkpoints import digest
from pickcite.engines.requests import Read, Reading, Usage
from pickcite.saving import cache_folder, keep

_MOST = 4000


async def with_kept(
    model: str, reads: Sequence[Read], read: Callable[[Sequence[Read]], Awaitable[list[Reading]]]
) -> list[Reading]:
    """A file holds only numbers, under a digest of `model` and the prompt."""
    paths = {
        at: cache_folder("reads") / digest(model, list(one.prompt.token_ids), one.reply, one.labels)
        for at, one in enumerate(reads)
        if one.is_constant and not one.prompt.features
    }
    found = {at: kept for at, path in paths.items() if (kept := _kept(path))}
    if new := [at for at in range(len(reads)) if at not in found]:
        found.update(zip(new, await read([reads[at] for at in new]), strict=True))
    for at in paths.keys() & new:
        keep(paths[at], [json.dumps([found[at].logprobs, found[at].top_token]).encode()], _MOST)
    return [found[at] for at in range(len(reads))]


def _kept(path: Path) -> Reading | None:
    with suppress(OSError, ValueError):
        logprobs, top = json.loads(path.read_bytes())
        return Reading(tuple(logprobs), top, Usage())
    return None
