"""Answer a question from text files, with citations."""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import regex

from pickcite import concurrency
from pickcite.chat.conversation import Turn
from pickcite.chat.events import collect
from pickcite.chat.responder import ChatRequest, respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import CitedText, Source
from pickcite.citations.display import describe
from pickcite.citations.options import Policy
from pickcite.cli import options
from pickcite.engines.loading import EngineSource
from pickcite.files.text import read_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="UTF-8 text")
    parser.add_argument("--policy", choices=get_args(Policy), default="required")
    parser.add_argument("--max-tokens", type=int, default=ChatSettings().max_tokens)
    parser.add_argument("--no-support", action="store_true", help="skip the support check")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also save the answer as HTML")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    sources = [Source(read_text(path), str(path), path.name) for path in arguments.files]
    settings = ChatSettings().overridden(
        policy=arguments.policy,
        max_tokens=arguments.max_tokens,
        check_support=not arguments.no_support,
    )
    answer = print_answer(options.source(arguments), arguments.question, sources, settings)
    if arguments.html:
        page = f'<!doctype html><meta charset="utf-8">{answer.to_html()}'
        arguments.html.write_text(page, encoding="utf-8")


def print_answer(
    engine: EngineSource, question: str, sources: Sequence[Source], settings: ChatSettings
) -> CitedText:
    """Print the answer as it streams, and then its evidence."""
    events = []
    request = ChatRequest([Turn("user", question)], settings, sources)
    for event in concurrency.iterate(respond(engine, request)):
        events.append(event)
        if isinstance(event, CitedText):
            print(event.text, end="", flush=True)
    print()
    reply = collect(events)
    for citation in reply.answer.citations:
        line = citation.source.text.count("\n", 0, citation.source_start) + 1
        support = "" if citation.support is None else f", support {citation.support:.2f}"
        print(f"\n  [{citation.source_number}] {describe(citation.source)}, line {line}{support}")
        # A file's control characters must not reach the terminal.
        evidence = regex.sub(r"[\p{Cc}\s]+", " ", citation.evidence)
        print(textwrap.fill(evidence, 88, initial_indent=" " * 6, subsequent_indent=" " * 6))
    for claim in reply.end.unsupported:
        print(f"\n  Not borne out by its evidence: {claim}")
    if reply.end.finish_reason != "stop":
        print("\n  The answer was cut short. Raise --max-tokens.")
    return reply.answer
