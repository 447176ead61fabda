"""What the checker can ask of the model that is writing an answer."""

from collections.abc import Mapping
from typing import Protocol

from pickcite.citations.pieces import Piece
from pickcite.engines import Usage
from pickcite.verification import Source


class Author(Protocol):
    usage: Usage

    async def source_after(self, written: str) -> int | None:
        """The source that it would name after this much of its answer, if that can be read."""

    async def rewrite(
        self, written: str, piece: Piece, evidence: Mapping[int, Source]
    ) -> Piece | None:
        """Another try at the piece that follows `written`, if it has one of the same kind."""
