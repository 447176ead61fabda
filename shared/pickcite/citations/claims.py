"""What each piece of an answer claims, in the light of the pieces before it."""

from collections.abc import Mapping
from itertools import zip_longest

import regex

from pickcite.citations.draft import AnswerDraft, Clause
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.text.terms import plain, refers_back
from pickcite.verification import Claim, Source

_LEADS_IN = regex.compile(rf"(?r)[:：][{CLOSERS}]*")
_HEADING = regex.compile(r"#+ |\*\*[^*]+\*\*:?\Z")
_ENDS = regex.compile(rf"(?r)[{STOPS}][{CLOSERS}]*")
_REFERS = regex.compile(r"https?://|\w\.[a-z]{2,4}\b")


class Claims:
    """Is given the pieces of one answer, in their order."""

    def __init__(self, sources: Mapping[int, Source], question: str) -> None:
        self._sources, self._question = sources, question
        self._before = self._heading = self._lead_in = ""
        self._header: list[str] = []
        self.written = ""
        """The pieces so far, as their author wrote them."""

    def of(self, draft: AnswerDraft) -> list[Claim]:
        """One for each clause, or none for a piece with no words, or for a source's name."""
        piece = draft.piece
        self.written += piece.lead + piece.text
        if piece.kind == "other" or not draft.has_words or self._names_a_source(draft):
            return []
        # A list's items all go on from its lead-in, and so do the sentences within one.
        is_item = bool(piece.lead.strip()) or piece.kind in ("row", "header")
        if not is_item and ("\n" in piece.lead and self._before != self._lead_in):
            self._lead_in = ""
        return [self._claim(draft, clause) for clause in draft.clauses]

    def _claim(self, draft: AnswerDraft, clause: Clause) -> Claim:
        kind, text = draft.piece.kind, clause.text
        if kind == "header":
            self._header = _cells(text)
        elif kind == "row":
            named = zip_longest(self._header, _cells(text), fillvalue="")
            text = "; ".join(f"{name}: {cell}".lstrip(": ") for name, cell in named if cell)
        elif kind == "block" and text.startswith(("{", "[")):
            text = _in_words(text)
        is_label = kind in ("label", "header", "entry")
        claim = Claim(
            text,
            tuple(number for number in clause.cited if number in self._sources),
            self._before,
            self._question,
            is_code=kind == "code",
            under="" if is_label else self._lead_in or self._heading,
            is_label=is_label,
        )
        if kind == "label" and _HEADING.match(text) and not draft.piece.lead.strip():
            self._heading, self._lead_in = plain(text).strip("#: ") + ":", ""
        elif kind == "label" and _LEADS_IN.match(text):
            self._lead_in = text
        # An "It" goes on from the last subject.
        if kind == "label" or (kind == "sentence" and not refers_back(text)):
            self._before = text
        return claim

    def _names_a_source(self, draft: AnswerDraft) -> bool:
        """A line of a closing list that is a sentence may state something all the same."""
        if draft.piece.kind != "entry":
            return False
        [clause] = draft.clauses
        names = (name for s in self._sources.values() for name in (s.title, s.file, s.url) if name)
        is_reference = bool(clause.groups) or _REFERS.search(clause.text) is not None
        is_name = plain(clause.text).strip("-*+•:. ") in names
        return is_name or (is_reference and not _ENDS.match(clause.text))


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in regex.split(r"(?<!\\)\|", row.strip().strip("|"))]


def _in_words(data: str) -> str:
    """JSON's keys are the answer's own words, and its strings are no quotations."""
    keyed = regex.sub(r'"([^"]*+)"(?=\s*:)', lambda key: _spaced(key[1]), data)
    return " ".join(regex.sub(r'["{}\[\]]', " ", keyed).split())


def _spaced(key: str) -> str:
    return regex.sub(r"_|(?<=\p{Ll})(?=\p{Lu})", " ", key)
