"""An answer's Markdown structure, from a CommonMark parser: what a line is, and what is prose."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

LineKind: TypeAlias = Literal["prose", "heading", "header", "row", "code", "block", "other"]
"""A block is a formula on lines of its own, or JSON outside a fence."""

MASK = "\ufffc"
MATH = regex.compile(
    r"\$\$[^$]++\$\$|\$(?![\s$])[^$\n]++(?<!\s)\$(?!\d)|\\\((?:(?!\\[()]).)++\\\)"
    r"|\\\[(?![\d, ]+\\\])(?:(?!\\[\[\]]).)++\\\]"
)

_KINDS: dict[str, LineKind] = {
    "fence": "code",
    "code_block": "code",
    "heading_open": "heading",
    "thead_open": "header",
    "tr_open": "row",
    "paragraph_open": "prose",
}
_DISPLAY_MATH = {"$$": "$$", "\\[": "\\]"}
_JSON = regex.compile(r'\s*(?:\{\s*(?:"|\Z)|\[\s*(?:[{"]|\Z))')
_STRING = regex.compile(r'"(?:[^"\\]|\\.)*+"')
# The start of a line says which blocks it opens.
_OPENING = 200

_Rule: TypeAlias = Callable[[StateInline, bool], bool]


def math_rule(state: StateInline, silent: bool) -> bool:
    """TeX, as text that the rules for emphasis and escapes leave alone."""
    if not (match := MATH.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("text", "", 0).content = match[0]
    state.pos = match.end()
    return True


def _recording(rule: _Rule) -> _Rule:
    """markdown-it's inline tokens have no offsets, so its rules note them as they match."""

    def record(state: StateInline, silent: bool) -> bool:
        start, tokens = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > tokens and state.src is state.env["text"]:
            state.env["spans"].append((start, state.pos))
        return matched

    return record


def parser() -> MarkdownIt:
    # "[1]: ..." is a marker here, not a link's definition.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")


_PARSER = parser()
_PARSER.inline.ruler.before("escape", "math", _recording(math_rule))
_PARSER.inline.ruler.at("backticks", _recording(rules_inline.backtick))
for _name in ("escape", "link", "image", "autolink"):
    _PARSER.inline.ruler.at(_name, _recording(getattr(rules_inline, _name)))


def masked(text: str, *, code_only: bool = False) -> str:
    """Prose with its code, links, mathematics and escapes blanked out, at the same offsets."""
    if not regex.search(r"[`$\\<]|\]\(", text):
        return text
    spans: list[tuple[int, int]] = []
    _PARSER.inline.parse(text, _PARSER, {"text": text, "spans": spans}, [])
    characters = list(text)
    for start, end in spans:
        if not code_only or text[start] == "`":
            characters[start:end] = MASK * (end - start)
    return "".join(characters)


def _blocks(text: str) -> list[Token]:
    tokens: list[Token] = []
    _PARSER.block.parse(text.replace("\r", " "), _PARSER, {}, tokens)
    return tokens


def in_prose(text: str, change: Callable[[str], str]) -> str:
    """With each paragraph, heading and cell changed by itself, as a renderer reads each."""
    lines = text.split("\n")
    for block in reversed(_blocks(text)):
        if block.map and block.type in ("paragraph_open", "heading_open", "tr_open"):
            raw = "\n".join(lines[slice(*block.map)])
            parts = regex.split(r"((?<!\\)\|)", raw) if block.type == "tr_open" else [raw]
            lines[slice(*block.map)] = "".join(map(change, parts)).split("\n")
    return "\n".join(lines)


def closing_fence(text: str) -> str:
    """The line that a text lacks if it ends inside a fence."""
    lines = text.rstrip().split("\n")
    last = next((block for block in reversed(_blocks("\n".join([*lines, ""]))) if block.map), None)
    if last is None or last.map is None or last.type != "fence":
        return ""
    is_open = last.content.count("\n") == len(lines) - last.map[0] - 1
    margin = regex.sub(r"[^>\s]", " ", lines[last.map[0]].partition(last.markup)[0])
    return f"\n{margin}{last.markup}" * is_open


class Lines:
    """Tells what each line is. It parses only the lines that opened the blocks around it."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._math_end = ""
        self._json_depth = 0

    def peek(self, line: str) -> LineKind:
        opens = line.lstrip()[:2] in _DISPLAY_MATH or _JSON.match(line)
        in_block = self._math_end or self._json_depth or opens
        return "block" if in_block else _kind(self._around(line, ""))

    def push(self, line: str, following: str = "") -> LineKind:
        """`following` is the next line, which can make this one a heading or a table's header."""
        around, bare = self._around(line, following), line.strip()
        kind = _kind(around)
        if self._in_block(bare, may_open=kind != "code"):
            return "block" if bare else "other"
        lines = [*self._open, line if kind == "header" else line[:_OPENING]]
        if not bare and kind != "code":
            self._open = lines if self._open and self._open[-1].strip() else self._open
            return kind
        kept = {len(self._open)}
        for block in around:
            assert block.map is not None
            first = block.map[0]
            kept |= {first, first + (block.type == "table_open")}
            kept |= {first - 1} if first and not lines[first - 1].strip() else set()
        self._open = [one for at, one in enumerate(lines) if at in kept]
        return kind

    def _in_block(self, bare: str, may_open: bool) -> bool:
        """A blank line ends a block that was never closed."""
        if self._math_end:
            self._math_end = "" if not bare or self._math_end in bare else self._math_end
        elif self._json_depth or (may_open and _JSON.match(bare)):
            outside = _STRING.sub("", bare)
            opened = sum(map(outside.count, "{[")) - sum(map(outside.count, "}]"))
            self._json_depth = max(0, self._json_depth + opened) if bare else 0
        elif may_open and (end := _DISPLAY_MATH.get(bare[:2])) and end not in bare[2:]:
            self._math_end = end
        else:
            return False
        return True

    def _around(self, line: str, following: str) -> list[Token]:
        text = "\n".join([*self._open, line, following[: _OPENING + 8 * len(line)], ""])
        at = len(self._open)
        return [token for token in _blocks(text) if token.map and token.map[0] <= at < token.map[1]]


def _kind(around: list[Token]) -> LineKind:
    return next((_KINDS[block.type] for block in around if block.type in _KINDS), "other")
