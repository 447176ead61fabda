"""From the model's stream of tokens to finished, checked pieces."""

from collections.abc import AsyncIterator
from dataclasses import replace

import regex

from pickcite.citations import markers
from pickcite.citations.checker import Checker
from pickcite.citations.grammar import NO_ANSWER, breaks
from pickcite.citations.markdown import masked
from pickcite.citations.pieces import Piece, Splitter
from pickcite.citations.repetition import PieceLoop, TextLoop
from pickcite.citations.results import CitedText, joined
from pickcite.engines import Delta
from pickcite.errors import broken_grammar
from pickcite.text.sentences import CLOSERS, STOPS

# "It costs 7." may have been going on to "7.50".
_WHOLE = regex.compile(rf"(?r)(?:(?<!\d)[{STOPS}]|[^\d.][{STOPS}]|\||{markers.SHAPE})[{CLOSERS}]*")
_CITED = regex.compile(rf"(?r)(?:{markers.SHAPE})[{STOPS}]?")


class CitedStream:
    """With `may_abstain`, a reply that only makes remarks is the model's way of declining.

    A `server` is not taken at its word that it enforced the grammar.
    """

    def __init__(self, checker: Checker, may_abstain: bool, server: str | None = None) -> None:
        self._checker, self._may_abstain, self._server = checker, may_abstain, server
        self._splitter, self._text_loop, self._piece_loop = Splitter(), TextLoop(), PieceLoop()
        self._opening: list[CitedText] = []
        """What precedes the first claim. It is held back, since an abstention would replace it."""
        self._said = self._remarked = self._declined = False
        self.finish_reason: str | None = None
        self.abstained = False
        self.cut_text = ""
        """The unfinished sentence that a cut left, which is not shown."""

    async def feed(self, delta: Delta) -> AsyncIterator[CitedText]:
        """The pieces that this part of the stream finishes. Stop once there is a finish reason."""
        pieces = self._splitter.feed(self._text_loop.feed(delta.text))
        pieces = [shown for piece in pieces for shown in self._piece_loop.feed(piece)]
        loops = self._text_loop.found or self._piece_loop.found
        self.finish_reason = "repetition" if loops else delta.finish_reason
        if self.finish_reason:
            pieces += self._last_pieces(has_more=bool(pieces))
        # A cut may leave code open, which then looks like prose.
        for piece in pieces if self.finish_reason in (None, "stop") else ():
            if self._server and piece.kind != "code" and breaks(piece.text, self._checker.sources):
                raise broken_grammar(self._server, piece.text)
        if not self._said and not self._opening and pieces:
            self._declined |= _declines(pieces[0])
        if not self._declined:
            for piece, shown in zip(pieces, await self._checker.check(pieces), strict=True):
                if shown.text and (released := self._released(piece, shown)).text:
                    yield released
        if self.finish_reason and not self._said and (last := self._without_a_claim()).text:
            yield last

    def _last_pieces(self, has_more: bool) -> list[Piece]:
        pieces = [piece for piece in self._splitter.close() if piece.text]
        if pieces and self.finish_reason != "stop" and not self._piece_loop.found:
            last = pieces.pop()
            is_all = not (self._said or has_more or pieces)
            kept = _uncut(last, self._checker.options.cites_every_sentence and not is_all)
            self.cut_text = last.text[len(kept) :].strip()
            pieces += [replace(last, text=kept)] if kept else []
        shown = [one for piece in pieces for one in self._piece_loop.feed(piece)]
        if self._piece_loop.found:
            self.finish_reason = "repetition"
        return shown + self._piece_loop.held * (self.finish_reason == "stop")

    def _released(self, piece: Piece, shown: CitedText) -> CitedText:
        if self._said:
            return shown
        if not self._opening:
            shown = _without_blanks_before(shown)
        self._opening.append(shown)
        self._said = any(claim.verdict != "no_claim" for claim in shown.claims)
        self._remarked |= piece.kind == "sentence" and bool(shown.claims)
        return joined(self._opening) if self._said else CitedText()

    def _without_a_claim(self) -> CitedText:
        """The model declined, in our words or its own, or every claim was dropped."""
        opening, checker = joined(self._opening), self._checker
        gave_up = self.finish_reason == "stop" and (self._remarked or not opening.text.strip())
        self.abstained = self._declined or bool(checker.unsupported)
        self.abstained |= gave_up and self._may_abstain
        return CitedText(checker.options.abstention) if self.abstained else opening


def _uncut(piece: Piece, whole_only: bool) -> str:
    """What can be shown of a piece that was cut: no half marker, and no half sentence."""
    if piece.kind in ("code", "block", "other"):
        return piece.text
    text = regex.sub(r" ?\ufffd+\Z", "", markers.HALF_MARKER.sub("", piece.text))
    if whole_only and piece.kind != "label" and not _WHOLE.match(prose := masked(text)):
        cited = _CITED.search(prose)
        return text[: cited.end()] if cited else ""
    return text


def _without_blanks_before(shown: CitedText) -> CitedText:
    blanks = regex.match(r"\s*\n| {0,3}(?! )", shown.text)
    count = min([blanks.end() if blanks else 0, *(claim.start for claim in shown.claims)])
    return shown.part(count, len(shown.text))


def _declines(piece: Piece) -> bool:
    return regex.sub(markers.SHAPE, "", piece.text).strip(" .") == NO_ANSWER.rstrip(".")
