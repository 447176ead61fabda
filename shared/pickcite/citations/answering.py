"""From the model's stream of tokens to finished, checked sentences."""

from collections.abc import AsyncIterator

import regex

from pickcite.citations import markers, sentences
from pickcite.citations.checker import Checker
from pickcite.citations.grammar import NO_ANSWER
from pickcite.citations.options import CitationOptions
from pickcite.citations.results import CitedText
from pickcite.engines import Delta

# No real number is shown as an example, because small models then cite it every time.
_HOW = {
    "required": "End every sentence with the number of its source in square brackets.",
    "quotes_only": (
        "Quote their exact words in quotation marks, and follow each quote with the number of its "
        "source in square brackets."
    ),
    "auto": "Where you use a source, add its number in square brackets.",
}


def instructions(options: CitationOptions) -> str:
    return (
        "Answer the question from the sources only, in its own language, in a few short sentences "
        f"at most. {_HOW[options.policy or 'required']}"
    )


class CitedStream:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._need_marker = checker.options.cites_every_sentence
        self._sentences = sentences.SentenceStream(need_marker=self._need_marker)
        self._said = False
        self.abstained = False
        self.cut_text = ""
        """What a cut left uncited, and was therefore not shown."""

    async def feed(self, delta: Delta) -> AsyncIterator[CitedText]:
        """The sentences that this piece of the stream finishes."""
        finished = self._sentences.feed(delta.text)
        if delta.finish_reason:
            finished += self._tail(whole=delta.finish_reason == "stop")
        for sentence in finished:
            self.abstained |= not self._said and _declines(sentence)
            if not self.abstained:
                piece = await self._checker.check(sentence if self._said else sentence.lstrip())
                if piece.text:
                    self._said = True
                    yield piece
        if delta.finish_reason and not self._said:
            # With every sentence dropped, nothing is left that the sources bear out.
            self.abstained |= bool(self._checker.unsupported) or delta.finish_reason == "stop"
            if self.abstained:
                yield CitedText(self._checker.options.abstention)

    def _tail(self, whole: bool) -> list[str]:
        rest = self._sentences.rest
        kept = rest if whole or _declines(rest) else trim_cut(rest, self._need_marker)
        self.cut_text = rest[len(kept) :].strip()
        return [kept] if self._need_marker else sentences.split(kept)


def trim_cut(text: str, need_marker: bool) -> str:
    """What can be shown of a sentence that was cut: no half marker, and no uncited tail."""
    if sentences.is_code_block(text):
        return text
    if text.count("`") % 2:  # A marker added after open code would be a part of it.
        text = text[: text.rindex("`")]
    text = regex.sub(r" ?\ufffd+\Z", "", markers.HALF_MARKER.sub("", text))
    if not need_marker:
        return text
    cited = regex.search(rf"(?r){markers.GROUP}{sentences.STOP}?", markers.mask_code(text))
    return text[: cited.end()] if cited else ""


def _declines(sentence: str) -> bool:
    return "".join(markers.split(sentence)[0]).strip(" .") == NO_ANSWER.rstrip(".")
