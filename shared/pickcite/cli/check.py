"""Check an answer, claim by claim, against files and folders."""

import argparse
import io
import sys
from collections import Counter
from pathlib import Path

import regex

from pickcite import concurrency
from pickcite.chat import Reply
from pickcite.chat.checking import Checking
from pickcite.chat.settings import ChatSettings
from pickcite.citations import pieces
from pickcite.cli import claims, library, options, pages, reports, terminal, verifiers
from pickcite.errors import InputError
from pickcite.files.text import BYTE_ORDER_MARK
from pickcite.prompts.limits import MAX_CHARACTERS, check_input

# As those of grep and diff.
_PASSED, _FAILED, _ERROR = 0, 1, 2
_PATH = regex.compile(r"\A[!-~]+\Z|\.[a-z]{2,5}\Z")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] ANSWER FILE [FILE ...]\n"
        "       %(prog)s [options] --fit TABLE -o OUTPUT [FILE ...]"
    )
    parser.epilog = "Exit status: 0 if it has claims and all are supported, 1 if not, 2 on error."
    parser.set_defaults(error_status=_ERROR)
    answer = parser.add_argument("answer", metavar="ANSWER", help="a file, - for a pipe, or text")
    paths = parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help=library.HELP)
    # Before Python 3.12, nargs="?" and "*" take no argument that follows an option.
    answer.required = paths.required = False
    parser.add_argument("--question", default="", help="what the answer replies to")
    parser.add_argument("--min-support", type=float, default=ChatSettings().min_support)
    verifiers.add_arguments(parser)
    library.add_arguments(parser)
    claims.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    ChatSettings().overridden(min_support=arguments.min_support)
    if arguments.server and not verifiers.needs_engine(arguments):
        raise InputError("--verifier runs in this process. Leave out --server.")
    if arguments.file:
        first = [Path(arguments.answer)] if arguments.answer else []
        claims.fit(arguments, first + (arguments.paths or []))
        return _PASSED
    claims.refuse_arguments(arguments)
    if not arguments.paths:
        raise InputError("Name an answer, and the files or folders to check it against.")
    is_file = arguments.answer != "-" and library.names_a_file(arguments.answer)
    others = [Path(arguments.answer)] if is_file else []
    pages.check(arguments, [*arguments.paths, *others])
    answer, embed = _answer(arguments, is_file), options.embeddings(arguments.embeddings)
    documents = library.read(arguments, arguments.paths, *others)
    sentences = [piece.text for piece in pieces.split(answer) if piece.text] or [answer]
    sources = dict(enumerate(library.Sources(documents, embed).of(sentences), 1))
    verifier = verifiers.verifier(arguments, verifiers.engine_source(arguments), embed)
    settings = {"min_support": arguments.min_support, "verifier": verifier}
    checking = Checking(None, None, None, settings)
    reply = concurrency.run(checking.check(answer, sources, arguments.question))
    pages.save(arguments, [(arguments.question, reply.answer)])
    if arguments.json:
        reports.emit_json(reply, passed=reply.answer.passed)
    else:
        _print_verdicts(reply)
    return _PASSED if reply.answer.passed else _FAILED


def _answer(arguments: argparse.Namespace, is_file: bool) -> str:
    text: str = arguments.answer
    if is_file:
        text = library.read_one(Path(text), arguments.encoding).text
    elif text == "-":
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding=arguments.encoding, errors="surrogateescape")
        text = sys.stdin.read(MAX_CHARACTERS + 1).removeprefix(BYTE_ORDER_MARK)
    elif _PATH.search(text):  # Checked as text, a misspelt name could pass as having no claim.
        raise InputError(f"There is no file {text}. If that is the answer, pipe it in with -.")
    check_input(text, "The answer")
    if not text.strip():
        raise InputError("The answer is empty.")
    return text


def _print_verdicts(reply: Reply) -> None:
    answer = reply.answer
    checked = [claim for claim in answer.claims if claim.verdict != "no_claim"]
    for claim in checked:
        reports.show_claim(answer, claim)
        terminal.show()
    counts = Counter(claim.verdict.replace("_", " ") for claim in checked).most_common()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts)
    terminal.show(f"Claims: {tally or 'none, so nothing is supported'}.")
