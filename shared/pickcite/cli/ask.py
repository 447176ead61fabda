"""Answer from files and folders, with citations. Without a question, hold a conversation."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import get_args

from pickcite import concurrency
from pickcite.chat import Reply
from pickcite.chat.events import collect
from pickcite.chat.responder import ChatRequest, respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import CitedText
from pickcite.citations.options import Policy
from pickcite.citations.sources import MAX_SOURCES
from pickcite.cli import library, options, pages, reports, terminal, verifiers
from pickcite.cli.dialogue import Dialogue
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.text.passages import SEARCHED
from pickcite.verification import entailment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [QUESTION] PATH [PATH ...]"
    parser.add_argument("first", metavar="QUESTION", help="leave it out for a conversation")
    paths = parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help=library.HELP)
    # Before Python 3.12, nargs="*" takes no argument that follows an option.
    paths.required = False
    parser.add_argument(
        "--passages", type=int, default=SEARCHED, metavar="N", help=f"to use (default: {SEARCHED})"
    )
    parser.add_argument("--policy", choices=get_args(Policy), default="required")
    parser.add_argument("--max-tokens", type=int, default=ChatSettings().max_tokens)
    parser.add_argument("--no-support", action="store_true", help="skip the support check")
    verifiers.add_arguments(parser)
    library.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    first: str = arguments.first
    question: str | None = first
    paths = arguments.paths or []
    if library.names_a_file(first):
        question, paths = None, [Path(first), *paths]
    elif not paths:
        raise InputError(f"{first!r:.100} is no file or folder. Name one to answer from.")
    elif not first.strip():
        raise InputError("The question is empty.")
    if not 1 <= arguments.passages <= MAX_SOURCES:
        raise InputError(f"--passages must be from 1 to {MAX_SOURCES}.")
    settings = ChatSettings().overridden(
        policy=arguments.policy,
        max_tokens=arguments.max_tokens,
        check_support=not arguments.no_support,
        keep_sources=True,
        uncited_replies="small_talk" if question is None else "never",
    )
    embed = options.embeddings(arguments.embeddings)
    pages.check(arguments, paths)
    documents = library.read(arguments, paths)
    source = verifiers.engine_source(arguments)
    if arguments.verifier or arguments.entailment:
        settings = settings.overridden(verifier=verifiers.verifier(arguments, source, embed))
    dialogue = Dialogue(source, settings, documents, arguments.passages, embed)
    dialogue.engine.get()
    answers = []
    for asked in _questions() if question is None else [question]:
        try:
            request = dialogue.request(asked)
            reply = (_emit_answer if arguments.json else print_answer)(dialogue.engine, request)
        except InputError as error:
            if question is not None:
                raise
            terminal.note(error)
            continue
        dialogue.remember(asked, reply)
        answers.append((asked, reply.answer))
        pages.save(arguments, answers)


def _questions() -> Iterator[str]:
    if typed := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  It gives `input` editing and a history.
        terminal.note("ask a question. Ctrl-D ends the conversation.")
    with suppress(EOFError):
        while True:
            shown = typed and sys.stdout.isatty()
            if typed and not shown:
                print("\n> ", end="", file=sys.stderr, flush=True)
            if question := input("\n> " if shown else "").strip():
                yield question


def print_answer(engine: EngineSource, request: ChatRequest, lead: str = "") -> Reply:
    """Print the answer as it streams, after `lead`, and then its evidence."""
    events, settings = [], request.settings
    is_checked = settings.check_support and not settings.verifier
    with closing(concurrency.iterate(respond(engine, request))) as stream:
        for event in stream:
            events.append(event)
            if isinstance(event, CitedText | str):
                text = event if isinstance(event, str) else event.text
                if is_checked and text != settings.abstention:
                    entailment.default()  # Later, its loading would cut into a sentence.
                terminal.show(lead + text, end="")
                lead = ""
    terminal.show(lead)
    reply = collect(events)
    places = {(c.source_number, c.source_start, c.source_end): c for c in reply.answer.citations}
    for citation in places.values():
        terminal.show()
        reports.show_citation(citation)
    for claim in reply.answer.claims:
        if claim.verdict not in ("supported", "no_claim", "unchecked"):
            terminal.show()
            reports.show_claim(reply.answer, claim)
    if reply.end.finish_reason == "repetition":
        terminal.show("\n  The answer was ended, as the model began to repeat itself.")
    elif reply.end.finish_reason != "stop":
        terminal.show("\n  The answer was cut short. Raise --max-tokens.")
    return reply


def _emit_answer(engine: EngineSource, request: ChatRequest) -> Reply:
    reply = collect(concurrency.iterate(respond(engine, request)))
    question, end = request.turns[-1].text, reply.end
    reports.emit_json(
        reply, question=question, abstained=end.abstained, finish_reason=end.finish_reason
    )
    return reply
