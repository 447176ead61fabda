"""From the model's stream of tokens to words, and the markers that follow their check."""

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


class CitedStream:
    """With `may_abstain`, a reply that only makes remarks is the model's way of declining.

    A `server` is not taken at its word that it enforced the grammar.
    """

    def __init__(self, checker: Checker, may_abstain: bool, server: str | None = None) -> None:
        self._checker, self._may_abstain, self._server = checker, may_abstain, server
        self._splitter, self._text_loop, self._piece_loop = Splitter(), TextLoop(), PieceLoop()
        self._is_live = checker.options.unsupported == "flag"
        """Whether a check leaves the words as they are, so that they need not wait for it."""
        self._sent = ""
        """What has been given of the piece that is checked next."""
        self._held: list[CitedText] = []
        """What precedes the first claim, where an abstention may yet replace it."""
        self._has_begun = self._said = self._remarked = self._declined = False
        self.finish_reason: str | None = None
        self.abstained = False
        self.cut_text = ""
        """What a cut left: an unfinished sentence, or what was being repeated."""

    async def feed(self, delta: Delta) -> AsyncIterator[CitedText]:
        """What this part of the stream lets the reader see. Stop once there is a finish reason."""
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
        pieces = list(map(_standard, pieces))
        if not self._has_begun and pieces:
            self._declined |= _declines(pieces[0])
        if not self._declined:
            for piece, shown in zip(pieces, await self._checker.check(pieces), strict=True):
                if shown.text and (released := self._released(piece, shown)) != CitedText():
                    yield released
        if (last := self._ending() if self.finish_reason else self._words_ahead()).text:
            yield last

    def _words_ahead(self) -> CitedText:
        if not self._is_live or self._declined:
            return CitedText()
        ahead = self._splitter.ahead()
        if ahead.kind == "sentence":
            style = self._checker.options.marker_style
            ahead = replace(ahead, text=markers.before_lookalikes(ahead.text, style))
        text = ahead.lead + ahead.text
        if not self._has_begun:
            text = "" if NO_ANSWER.startswith(ahead.text.strip()) else text[_blanks(text) :]
        if not ahead.text.strip() or len(text) <= len(self._sent):
            return CitedText()
        if not self._sent and (self._piece_loop.held or self._piece_loop.was_said(ahead)):
            return CitedText()
        new, self._sent = text[len(self._sent) :], text
        return CitedText(new)

    def _last_pieces(self, has_more: bool) -> list[Piece]:
        pieces, loop = [piece for piece in self._splitter.close() if piece.text], self._piece_loop
        is_cut = self.finish_reason != "stop"
        if pieces and is_cut and not loop.found:
            pieces += self._uncut(pieces.pop(), is_all=not (self._has_begun or has_more or pieces))
        unfinished = [pieces.pop()] if pieces and pieces[-1].is_cut else []
        shown = [one for piece in pieces for one in loop.feed(piece)]
        shown += loop.close(is_cut and all(map(loop.was_said, unfinished)))
        if loop.found:
            self.finish_reason = "repetition"
            self.cut_text = "".join(one.lead + one.text for one in loop.held).strip()
        return shown + unfinished * (self._is_live and not loop.found)

    def _uncut(self, piece: Piece, is_all: bool) -> list[Piece]:
        """The piece in which the reply was cut, without half a marker or half a character."""
        if piece.kind in ("code", "block", "other"):
            return [piece]
        text = regex.sub(r" ?\ufffd+\Z", "", markers.HALF_MARKER.sub("", piece.text))
        needs_end = self._checker.options.cites_every_sentence and piece.kind != "label"
        if needs_end and not is_all and not _WHOLE.match(masked(text)):
            self.cut_text = piece.text
            bare = markers.without(text, markers.find(text, self._checker.sources))
            return [replace(piece, text=bare.lstrip(), is_cut=True)] if bare.strip() else []
        self.cut_text = piece.text[len(text) :].strip()
        return [replace(piece, text=text)] if text else []

    def _released(self, piece: Piece, shown: CitedText) -> CitedText:
        if not self._has_begun:
            count = min([_blanks(shown.text), *(claim.start for claim in shown.claims)])
            shown, self._has_begun = shown.part(count, len(shown.text)), True
        self._said |= any(claim.verdict != "no_claim" for claim in shown.claims)
        self._remarked |= piece.kind == "sentence" and bool(shown.claims)
        assert shown.text.startswith(self._sent)
        self._held.append(shown.after(len(self._sent)))
        self._sent = ""
        if not (self._said or self._is_live):
            return CitedText()
        released, self._held = joined(self._held), []
        return released

    def _ending(self) -> CitedText:
        """With no claim, the model declined, in our words or its own, or all were dropped."""
        if self._said:
            return CitedText()
        gave_up = self.finish_reason == "stop" and (self._remarked or not self._has_begun)
        self.abstained = self._declined or bool(self._checker.unsupported)
        self.abstained |= gave_up and self._may_abstain
        if self.abstained and not (self._is_live and self._has_begun):
            return CitedText(self._checker.options.abstention)
        return joined(self._held)


def _standard(piece: Piece) -> Piece:
    """With no grammar to bind them, markers come in each model's own style."""
    is_prose = piece.kind not in ("code", "block", "other")
    return replace(piece, text=markers.standard(piece.text, "")) if is_prose else piece


def _blanks(text: str) -> int:
    """How many open the text, short of an indent that makes code."""
    blanks = regex.match(r"\s*\n| {0,3}(?! )", text)
    return blanks.end() if blanks else 0


def _declines(piece: Piece) -> bool:
    return regex.sub(markers.SHAPE, "", piece.text).strip(" .") == NO_ANSWER.rstrip(".")
