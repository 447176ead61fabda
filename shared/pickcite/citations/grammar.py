"""The grammar of a cited answer.

A sentence's text is one regular expression, which both backends turn into an automaton. As nested
EBNF rules the same language costs xgrammar 0.2.9 about 50 ms a token.
"""

import json
from collections.abc import Mapping

import regex

from pickcite.citations import sentences
from pickcite.citations.options import CitationOptions
from pickcite.citations.sentences import STOPS
from pickcite.citations.sources import Source
from pickcite.errors import UnsupportedError

NO_ANSWER = "The sources do not answer this."
"""What the model writes to abstain. The user's own wording replaces it."""

_SENTENCE_TOKENS = 100
_MAX_ORDINALS = 32

_BLANKS = r"\x00-\x20\x7f-\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
_NOT_PROSE = r"\[\]［］【】〔〕〖〗⟦⟧`<"
_LETTER = rf"[^{_BLANKS}{_NOT_PROSE}{STOPS}]"
_FIRST = rf"[^{_BLANKS}{_NOT_PROSE}{STOPS},;:，、]"
_CODE = rf"`[^{_BLANKS}`]( ?[^{_BLANKS}`])*`"
# A stop inside a word. The narrower this is, the surer that a sentence's stop gets its marker.
_DOTTED = r"[0-9a-zA-Z](\.[0-9a-z])+|[A-Z]\.[A-Z][A-Z]"
_END = rf"[{STOPS}][{sentences.CLOSERS}]{{0,2}}"
_PATTERNS = {
    "STOP": _END,
    "COMMA": "[,;:，、]",
    "BULLET": r"(  )?([-*]|[1-9][0-9]?\.) ",
    "FENCE": "```[a-z0-9+#]{0,12}",
    # Apart from its line: xgrammar walks the vocabulary for each state that text can follow.
    "INDENT": r"[ \t]{0,15}",
    "CODELINE": rf"[ \t]?[^{_BLANKS}`]( {{0,2}}[^{_BLANKS}`])*",
}


def build(sources: Mapping[int, Source], options: CitationOptions, backend: str) -> str:
    """The grammar, in the dialect that `backend` is fast in."""
    required = options.cites_every_sentence
    rules = _structure(required)
    patterns = _PATTERNS | {
        "MARKERS": rf"( ?\[({'|'.join(map(str, sources))})\]){{1,3}}",
        "TEXT": _prose(sources, one_sentence=required),
    }
    if backend == "guidance":
        if options.max_sentence_tokens is not None:
            raise UnsupportedError(
                "The guidance backend cannot enforce max_sentence_tokens. Use xgrammar."
            )
        # In Lark, capitals make it all one terminal, which llguidance's greedy lexer cannot miscut.
        rules |= {name: "/" + text.replace("/", r"\/") + "/" for name, text in patterns.items()}
        return "\n".join(["start: ANSWER", *(f"{name}: {body}" for name, body in rules.items())])
    rules |= {name: f"Regex({_literal(pattern)})" for name, pattern in patterns.items()}
    # Told what follows, xgrammar rules out at compile time the tokens that run past the text's end.
    rules["CITING"] = "STOP? MARKERS"
    bound = options.max_sentence_tokens or (_SENTENCE_TOKENS if required else None)
    rules[f"TEXT[max_tokens={bound}]" if bound else "TEXT"] = rules.pop("TEXT") + " (= CITING)"
    return "\n".join(["root ::= ANSWER", *(f"{name} ::= {body}" for name, body in rules.items())])


def _structure(required: bool) -> dict[str, str]:
    """TEXT occurs as seldom as it can, because xgrammar tracks each copy for every token."""
    claims = "CLAIM (GAP? CLAIM)*"
    if not required:
        claims = "(CLAIM GAP? | UNCITED BREAK CODE BREAK)* (CLAIM | UNCITED)"
    return {
        "ANSWER": f"{_literal(NO_ANSWER)} | BULLET? {claims} (BREAK CODE)?",
        # The stop may come before the markers, so that a model which ends its sentence as usual
        # is made to cite it, not to garble it.
        "CLAIM": 'TEXT (STOP MARKERS | MARKERS (STOP | ":")?)',
        "UNCITED": 'TEXT (STOP | ":")?',
        "GAP": "COMMA | BREAK (CODE BREAK)? BULLET?",
        "BREAK": r'"\n" "\n"?',
        "CODE": r'FENCE (BREAK INDENT CODELINE)+ "\n```"',
    }


def _prose(sources: Mapping[int, Source], one_sentence: bool) -> str:
    """The text before a marker: one sentence at most, or any number of sentences and lines."""
    ordinals = {
        m for s in sources.values() for m in regex.findall(sentences.GERMAN_ORDINAL, s.text)
    }
    abbreviation = "|".join(
        [
            rf"({'|'.join(sentences.ABBREVIATIONS)})".replace(".", r"\.") + r"\.",
            r"([A-Z]\.)+",
            rf"({'|'.join(sentences.BEFORE_NUMBERS)})\. [0-9]",
            *(text.replace(".", r"\.") for text in sorted(ordinals)[:_MAX_ORDINALS]),
        ]
    )
    unit = "|".join(
        [
            rf"[ \xa0\u202f]?({_LETTER}|{_CODE}|{_DOTTED}|<[ =]?[0-9])",
            rf"( |\(| \()({abbreviation})",
            # ".NET", a URL's query, "a < b", and "Yahoo! is" or "Stop!" he said.
            rf" \.[A-Za-z]|[a-z/]\?[a-z]+=| < {_LETTER}|[!?][\"”]?( [a-z]|,)",
            *([] if one_sentence else [rf"({_END} ?|({_END})?\n\n?(  )?)({_FIRST}|{_CODE})"]),
        ]
    )
    # It can end after any character, because xgrammar's token budget holds only where it can.
    # The space before it is its own, so that a token such as " The" does not straddle two rules.
    return rf" ?({_FIRST}|{_CODE}|{_DOTTED}|{abbreviation})({unit})*"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
