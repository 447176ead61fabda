"""The grammar of a cited answer. It binds the markers, and admits any other text.

The answer is one regular expression, which a backend can turn into an automaton. As nested rules
the same language costs xgrammar 0.2.9 milliseconds a token.
"""

from collections.abc import Mapping

import regex

from pickcite.citations.markdown import masked
from pickcite.citations.options import CitationOptions
from pickcite.engines.grammars import Rules, literal, rules_for
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.verification import Source

NO_ANSWER = "The sources do not answer this."
"""What the model writes to abstain. The user's own wording replaces it."""

_NUMBERS = regex.compile(r"\[[1-9][0-9]*(?:(?:, ?|-)[0-9]+)+\]")
_MAX_LISTS = 32
_MARKER = regex.compile(r"(?<![A-Za-z_\]])\[([1-9][0-9]{0,2})\]")

_OPENERS = r"\[【［"
_INLINE_CODE = r"`[^`\n]+`|``([^`\n]|`[^`\n])+``"
_BLOCKS = "|".join(
    [
        r"```([^`]|`[^`]|``[^`])*```",
        r"````([^`]|`[^`]|``[^`]|```[^`])*````",
        r"~~~([^~]|~[^~]|~~[^~])*~~~",
        r"\$\$[^$]*\$\$",
        r"\\\[([^\\]|\\[^\]])*\\\]",
    ]
)
_BULLET = r"[ \t>]*(([-*+]|[0-9]+[.)]) +)?"


def build(
    sources: Mapping[int, Source], options: CitationOptions, backend: str, *, forcing: bool
) -> str:
    """The grammar in `backend`'s dialect. With `forcing`, a line of prose must end in a marker."""
    rules = rules_for(backend)
    number = f"({'|'.join(map(str, sources))})"
    marker = rf"\[{number}(, ?{number})*\]"
    unit = _unit(sources)
    if budget := options.max_sentence_tokens:
        return _budgeted(rules, unit, marker, budget, forcing)
    text = f"({unit}|{marker})*"
    line = f"{text}({_ending(marker)})|{_no_claim(text)}" if forcing else f"{text}`?"
    line = rf"{line}|{_BULLET}({_BLOCKS}) *"
    answer = rf"({line})(\n({line}))*|{NO_ANSWER[:-1]}\."
    return rules.text(rules.regex(answer))


def breaks(prose: str, sources: Mapping[int, Source]) -> bool:
    """Whether it holds a marker that the grammar would have kept out."""
    return any(int(number) not in sources for number in _MARKER.findall(masked(prose)))


def _unit(sources: Mapping[int, Source]) -> str:
    """A bit of a line that cannot be taken for a marker."""
    lists = sorted({found for s in sources.values() for found in _NUMBERS.findall(s.text)})
    plain = rf"[^{_OPENERS}`\n]"
    return "|".join(
        [
            plain,
            _INLINE_CODE,
            # A link, "[0, 1]", "[2.5]", "[3 days]" or "[2019]", but not "[7]" or "[7, 9]".
            rf"[{_OPENERS}]+([^{_OPENERS}`\n0-9０-９^]|\^[^0-9\n]|0,|[0-9]{{1,3}}[ .:%/a-zA-Z])",
            r"\[+[1-9][0-9][0-9][0-9]",
            r"[A-Za-z_]\[0\]",
            # An index such as a[7], unless it stands where a sentence's marker would.
            rf"[A-Za-z_](\[[0-9]+\])+[^{_OPENERS}`\n{STOPS}]",
            *(rf"\[{found[1:-1]}\]" for found in lists[:_MAX_LISTS]),
        ]
    )


def _ending(marker: str) -> str:
    return f"{marker}[{STOPS}{CLOSERS},;|\\\\ ]*|[:：][*_ ]*"


def _no_claim(text: str) -> str:
    """A heading, a table's row, a line in bold, or a line with no letters."""
    return rf" *(#+ |\|){text}|{_BULLET}\*\*[^*\[\n]+\*\* *|[-|:=*_> \t]*"


def _budgeted(rules: Rules, unit: str, marker: str, budget: int, forcing: bool) -> str:
    def terminal(pattern: str) -> str:
        return rules.rule(pattern, lambda: rules.regex(pattern), is_terminal=True)

    # A budget holds for a rule of its own, and no other rule may match the same text.
    run = rf"({unit}|[:：][*_ ]*\n+)+" if forcing else rf"({unit}|\n)+"
    text = rules.budgeted(rules.regex(run), budget)
    ends = terminal(rf" ?{marker}[{STOPS}{CLOSERS}]*\n*"), terminal(rf"\n+{_BULLET}({_BLOCKS})\n*")
    cited = f"({text}? ({' | '.join(ends)}))"
    answer = f"{cited}+" if forcing else f"{cited}* {text}?"
    return rules.text(f"{literal(NO_ANSWER)} | {answer}")
