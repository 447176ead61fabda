"""Lets in no more parts than the engine's cache holds.

A part is asked about several times. If every part were begun at once, the later ones' drafts would
push the earlier ones out of the cache, and each would be computed twice.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from pickcite.engines import Engine


class _Room:
    def __init__(self) -> None:
        self.used, self.waiting = 0, 0
        self.turn, self.freed = asyncio.Lock(), asyncio.Event()


_rooms: WeakKeyDictionary[Engine, dict[asyncio.AbstractEventLoop, _Room]] = WeakKeyDictionary()


@asynccontextmanager
async def admitted(engine: Engine, tokens: int) -> AsyncIterator[None]:
    rooms, loop = _rooms.setdefault(engine, {}), asyncio.get_running_loop()
    room, held = rooms.setdefault(loop, _Room()), 0
    room.waiting += 1
    try:
        async with room.turn:
            while room.used and room.used + tokens > (engine.cache_tokens or math.inf):
                room.freed.clear()
                await room.freed.wait()
            room.used, held = room.used + tokens, tokens
        yield
    finally:
        room.used, room.waiting = room.used - held, room.waiting - 1
        room.freed.set()
        if not room.waiting:
            del rooms[loop]
