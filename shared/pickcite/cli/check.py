"""Check an answer, claim by claim, against files and folders."""

import argparse
import io
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import regex

from pickcite import concurrency
from pickcite.chat import Reply
from pickcite.chat.checking import Checking
from pickcite.chat.settings import ChatSettings
from pickcite.citations import pieces
from pickcite.citations.sources import MAX_SOURCES
from pickcite.cli import library, options, pages, reports, terminal
from pickcite.errors import InputError
from pickcite.files.documents import Document, Excerpt
from pickcite.files.documents.formats import read_document
from pickcite.files.text import BYTE_ORDER_MARK
from pickcite.prompts.limits import MAX_CHARACTERS, check_input
from pickcite.text.passages import CHUNK_SIZE
from pickcite.verification import EntailmentVerifier

if TYPE_CHECKING:
    from pickcite.text.embeddings import Embed

# As those of grep and diff.
_PASSED, _FAILED, _ERROR = 0, 1, 2
_FINE = ("supported", "no_claim")
_PASSAGES_A_SENTENCE = 5
_PATH = regex.compile(r"\A[!-~]+\Z|\.[a-z]{2,5}\Z")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if every claim is supported, 1 if not, 2 after an error."
    parser.set_defaults(error_status=_ERROR)
    parser.add_argument("answer", metavar="ANSWER", help="a file, - for standard input, or text")
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="FILE", help="text, HTML, PDF or Word, or a folder"
    )
    parser.add_argument("--question", default="", help="what the answer replies to")
    parser.add_argument("--verifier", metavar="MODEL", help="an entailment model to judge with")
    parser.add_argument("--min-support", type=float, default=ChatSettings().min_support)
    library.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    ChatSettings().overridden(min_support=arguments.min_support)
    if arguments.verifier and arguments.server:
        raise InputError("--verifier runs in this process. Leave out --server.")
    is_file = arguments.answer != "-" and library.names_a_file(arguments.answer)
    others = [Path(arguments.answer)] if is_file else []
    pages.check(arguments, [*arguments.paths, *others])
    answer, embed = _answer(arguments, is_file), options.embeddings(arguments.embeddings)
    documents = library.read(arguments, arguments.paths, *others)
    sources = library.sources_of(_excerpts(documents, answer, embed))
    checking = _checking(arguments, embed)
    reply = concurrency.run(checking.check(answer, dict(enumerate(sources, 1)), arguments.question))
    passed = all(claim.verdict in _FINE for claim in reply.answer.claims)
    pages.save(arguments, [(arguments.question, reply.answer)])
    if arguments.json:
        reports.emit_json(reply, passed=passed)
    else:
        _print_verdicts(reply)
    return _PASSED if passed else _FAILED


def _checking(arguments: argparse.Namespace, embed: "Embed | None") -> Checking:
    settings = {"min_support": arguments.min_support}
    if arguments.verifier:
        verifier = EntailmentVerifier(arguments.verifier, embeddings=embed)
        return Checking(None, None, None, settings | {"verifier": verifier})
    source = options.source(arguments)
    engine = source.get() if arguments.server else None
    return Checking(engine, source.model, source.options, settings | {"embeddings": embed})


def _answer(arguments: argparse.Namespace, is_file: bool) -> str:
    text: str = arguments.answer
    if is_file:
        text = read_document(Path(text), arguments.encoding, lambda *_: None).text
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


def _excerpts(documents: Sequence[Document], answer: str, embed: "Embed | None") -> list[Excerpt]:
    """Whole files if they can be, so that a marker `[n]` means the nth. The verifier searches."""
    size = sum(len(document.text) for document in documents)
    if len(documents) <= MAX_SOURCES and size <= MAX_SOURCES * CHUNK_SIZE:
        return list(map(Excerpt.whole, documents))
    from pickcite.files.documents.search import Search

    search = Search(documents, embed)
    queries = [piece.text for piece in pieces.split(answer) if piece.text][:MAX_SOURCES] or [answer]
    # Every sentence's best passage first, then every second best.
    ranks = zip(*(search.best(query, _PASSAGES_A_SENTENCE) for query in queries), strict=True)
    found = list(dict.fromkeys(passage for rank in ranks for passage in rank))[:MAX_SOURCES]
    terminal.note(f"checking against the best {len(found)} of {len(search.passages):,} passages")
    return found


def _print_verdicts(reply: Reply) -> None:
    answer = reply.answer
    claims = [claim for claim in answer.claims if claim.verdict != "no_claim"]
    for claim in claims:
        support = "" if claim.support is None else f" (support {claim.support:.2f})"
        terminal.show(claim.verdict.replace("_", " ").upper() + support)
        terminal.show_indented(answer.claim(claim), 2)
        for citation in answer.citations_of(claim):
            reports.show_evidence(citation, 4, with_support=False)
        terminal.show()
    counts = Counter(claim.verdict.replace("_", " ") for claim in claims).most_common()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts)
    terminal.show(f"Claims: {tally or 'none'}.")
