"""A block of code is judged by the names and values that it uses. No model is asked."""

import ast
import io
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import regex
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound

from pickcite.verification.corpus import Corpus
from pickcite.verification.exact import ADDRESS, PLACEHOLDER, holds_name
from pickcite.verification.protocol import Claim, Finding, Verdict

_FENCED = regex.compile(r"(?s)[^\w`~]*(?:\d+[.)] +)?(`{3,}|~{3,}) *([\w+#-]*)[^\n]*\n?(.*)")
_PROGRAMS = regex.compile(r"python|javascript|jsx|jvm|go|rust|c_cpp|dotnet|ruby|php|objective|r")
_WORD = regex.compile(rf"{ADDRESS}|--?\w[\w-]*|\w+(?:[.-]\w+)*")
_SETTING = regex.compile(
    r"""(--?\w[\w-]*)[ =]["']?(\w[\w.-]*)|(\w+)["']? *[:=] *["']?(\w[\w.-]*)"""
)
_EVERYDAY = {name for kind in (str, bytes, list, dict, set, io.StringIO) for name in dir(kind)} | {
    "log"
}
_DEFINING = ("def", "class", "function", "func", "fn", "as", "for", "const", "let", "var")
_CLOSING = {")": "(", "]": "[", "}": "{"}

_Token = tuple[_TokenType, str]


@dataclass(frozen=True)
class _Use:
    """A name or a value that a source must hold."""

    text: str
    given_to: str = ""
    """For a value, the name beside which it must stand."""


def code_finding(corpus: Corpus, claim: Claim) -> Finding:
    """What the code defines itself, its sample data and its language's own names need no source."""
    fenced = _FENCED.match(claim.text)
    code = regex.sub(r"(?m)^[ \t>]*[`~]{3,}[ \t]*$", "", fenced[3]) if fenced else claim.text
    code = textwrap.dedent(regex.sub(r"(?m)^[ \t]*> ?", "", code) if claim.text[0] == ">" else code)
    lexer = _lexer(fenced[2] if fenced else "", code)
    tokens = [
        (kind, text)
        for kind, text in lexer.get_tokens(code)
        if kind not in Comment or kind in Comment.Preproc or kind in Comment.PreprocFile
    ]
    if not any(regex.search(r"[^\W_]", text) for _, text in tokens):
        return Finding("no_claim")
    is_program = _PROGRAMS.fullmatch(type(lexer).__module__.rpartition(".")[2])
    uses = [*_Program(tokens).uses()] if is_program else []
    # A command or a configuration is nothing but names and values.
    uses = list(dict.fromkeys(uses or _words(tokens)))
    order = sorted(
        corpus.index.ranked(code), key=lambda at: corpus.source_of(at) not in claim.cited
    )
    chosen, lacking = dict[int, None](), []
    for use in uses:
        found = next((at for at in (*chosen, *order) if _holds(corpus, at, use)), None)
        if found is None:
            lacking.append(use.text.removeprefix("."))
        else:
            chosen[found] = None
    if chosen and not lacking:
        return Finding("supported", 1.0, corpus.joined(chosen))
    verdict: Verdict = "partly_supported" if chosen else "not_found"
    return Finding(verdict, 0.0, corpus.joined(chosen), unsupported_words=(*lacking,))


def _lexer(language: str, code: str) -> Lexer:
    with suppress(ClassNotFound):
        return get_lexer_by_name({"console": "sh"}.get(language, language))
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(code))):
            return get_lexer_by_name("python")
    return get_lexer_by_name("sh")


def _holds(corpus: Corpus, position: int, use: _Use) -> bool:
    text = corpus.texts[position].replace("\\_", "_")
    if not holds_name(text, use.text):
        return False
    if not use.given_to:
        return True
    is_code = text.startswith(("```", "~~~"))
    places = text.splitlines() if is_code else [corpus.in_place([position])]
    return any(holds_name(one, use.text) and holds_name(one, use.given_to) for one in places)


def _words(tokens: list[_Token]) -> Iterator[_Use]:
    kept = (" " if kind in Name.Builtin or kind in Keyword else text for kind, text in tokens)
    text = "".join(kept)
    if not any(kind in Name.Tag and text.startswith("<") for kind, text in tokens):
        text = PLACEHOLDER.sub(" ", text)
    yield from map(_Use, _WORD.findall(text))
    for flag, argument, name, value in _SETTING.findall(text):
        if regex.fullmatch(r"[\d.]+", argument or value):
            yield _Use(argument or value, flag or name)


class _Program:
    """Its calls, attributes, imports and constants, and the values that it passes on."""

    def __init__(self, tokens: list[_Token]) -> None:
        self._tokens = _merged(tokens)
        texts = ["", *(text for _, text in self._tokens), ""]
        self._neighbours = list(zip(texts, texts[2:], strict=False))
        self._own: set[str] = set()
        self._standard = set(sys.stdlib_module_names)

    def uses(self) -> Iterator[_Use]:
        # For each open bracket, the sources' function that it calls, if it does.
        calls: list[str] = []
        callee = keyword = importing = ""
        for (kind, text), (before, after) in zip(self._tokens, self._neighbours, strict=True):
            in_call, called, callee = bool(calls and calls[-1]), callee, ""
            if text in _CLOSING.values():
                is_options = text == "{" and in_call
                calls.append("{" if is_options else called * (text == "("))
            elif text in _CLOSING:
                del calls[-1:]
            elif text == "\n":
                importing = importing * bool(calls)
            elif text in ("import", "from", "use", "using") and kind in Keyword:
                importing = importing or after
            elif kind in String or kind in Number:
                value = text.lstrip("bfr").strip("\"'`") if kind in String else text
                is_set = before in ("=", ":") and bool(keyword)
                is_passed = in_call and calls[-1] != "{" and before in "(,"
                if (is_set or is_passed) and regex.fullmatch(r"[\w./:@-]+", value):
                    yield _Use(value, keyword * (is_set and kind in Number))
            elif kind in Name:
                keyword = ""
                use = self._use(kind, text, before, after, calls, importing)
                if use:
                    callee = text
                    keyword = use.text.rpartition(".")[2] * (after in ("=", ":"))
                    yield use
            if text in (",", "\n"):
                keyword = ""

    def _use(
        self, kind: _TokenType, name: str, before: str, after: str, calls: list[str], importing: str
    ) -> _Use | None:
        root, _, rest = name.partition(".")
        if importing and before != "as":
            if importing.partition(".")[0] in self._standard:
                self._standard.add(root)
                return None
            return _Use(name)
        if not rest and after in ("=", ":") and calls:
            return _Use(name) if calls[-1] and before in "({,\n" else None
        if not rest and (before in _DEFINING or after in ("=", ":=")):
            self._own.add(name)
            return None
        if kind in Name.Builtin or root in self._standard:
            return None
        if rest:
            last = name.rpartition(".")[2]
            is_unknown = not root or root in self._own or root in ("self", "this")
            if last in _EVERYDAY and (is_unknown or "." in rest):
                return None
            return _Use(f".{last}" if is_unknown else name)
        if after != "(" and not (name.isupper() and len(name) > 1):
            self._own.add(name)  # A variable.
        return None if name in self._own else _Use(name)


def _merged(tokens: list[_Token]) -> list[_Token]:
    """Without blanks, and with each string and each dotted name as one token."""
    merged: list[_Token] = []
    for kind, text in tokens:
        last_kind, last = merged[-1] if merged else (Operator, "")
        if kind in String and last_kind in String:
            merged[-1] = (String, last + text)
        elif text == "." and last_kind in Name:
            merged[-1] = (last_kind, last + text)
        elif last.endswith(".") and last_kind not in String and text.isidentifier():
            merged[-1] = (last_kind if last_kind in Name else Name, last + text)
        elif kind in String or kind in Name or kind in Number or kind in Keyword:
            merged.append((kind, text.strip()))
        elif text.strip():
            parts = regex.findall(r"[()\[\]{},]|[^\s()\[\]{},]+", text)
            merged += ((kind, part) for part in parts)
        elif "\n" in text:
            merged.append((kind, "\n"))
    return merged
