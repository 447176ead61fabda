"""A benchmark's reads, kept on disk, so that other weights or thresholds cost no model time."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pickcite.engines import Engine, Read, Reading, Scheduling, Usage


def keep_reads(engine: Engine, path: Path) -> None:
    """From now on the engine answers a read that it has seen from the file, so time nothing."""
    read_afresh = engine._read
    with closing(sqlite3.connect(path)) as saved:
        saved.execute("CREATE TABLE IF NOT EXISTS reads (asked PRIMARY KEY, found)")

    async def read(reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        asked = {_digest(one): one for one in reads}
        with closing(sqlite3.connect(path)) as saved:
            query = "SELECT asked, found FROM reads WHERE asked = ?"
            found = dict(row for key in asked for row in saved.execute(query, [key]).fetchall())
        if new := [key for key in asked if key not in found]:
            readings = await read_afresh([asked[key] for key in new], scheduling)
            found |= {
                key: json.dumps([one.logprobs, one.top_token])
                for key, one in zip(new, readings, strict=True)
            }
            with closing(sqlite3.connect(path)) as saved, saved:
                saved.executemany("REPLACE INTO reads VALUES (?, ?)", [(k, found[k]) for k in new])
        rows = (json.loads(found[_digest(one)]) for one in reads)
        return [Reading(tuple(logprobs), top, Usage()) for logprobs, top in rows]

    engine._read = read  # type: ignore[method-assign]


def _digest(read: Read) -> bytes:
    asked = [list(read.prompt.token_ids), read.reply, read.labels]
    return hashlib.sha256(json.dumps(asked).encode()).digest()
