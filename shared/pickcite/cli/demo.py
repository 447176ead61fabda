"""Route a message and answer it with citations, on bundled text."""

import argparse
from pathlib import Path

from pickcite.chat.conversation import Turn
from pickcite.chat.responder import ChatRequest
from pickcite.chat.settings import ChatSettings
from pickcite.cli import options
from pickcite.cli.ask import print_answer
from pickcite.decisions import Classifier
from pickcite.files.documents import Document

MESSAGE = "When does the first ferry leave on Sunday, and can I bring my bike?"

# The help desks of a made-up ferry line, and the pages that each answers from.
DESKS = {
    "sailings": "Timetables, and what may come on board",
    "payments": "Fares, refunds and receipts",
    "lost_property": "Things left on a ferry or in the terminal",
}
PAGES = {
    "sailings": {
        "Weekday timetable": "From Monday to Saturday the first ferry leaves at 6.40. "
        "Boats then run every hour until 21.40.",
        "Sunday timetable": "Sundays have a reduced service. The first ferry leaves at 9.15 and "
        "the last at 18.15. The crossing takes 35 minutes.",
        "On board": "Dogs must stay on a lead. Bikes travel free on every ferry and are stowed on "
        "the lower deck. Cars need a booking.",
    },
    "payments": {
        "Fares": "An adult single costs 7.50 euros and a return 13 euros. Children under five "
        "travel free.",
        "Refunds": "Unused tickets are refunded in full up to 24 hours before sailing. A double "
        "charge is returned to the card within five working days.",
    },
    "lost_property": {
        "Lost property": "Found items are kept at the harbour office for 60 days. The office is "
        "open on weekdays from 8.00 to 16.00. Bring proof of identity.",
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", nargs="?", default=MESSAGE, help="a question for a ferry line")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    engine = options.source(arguments)
    asked = "Which help desk should take this message?"
    router = Classifier(labels=DESKS, instructions=asked, **engine.arguments)
    result = router.classify(arguments.message)
    shares = ", ".join(f"{desk} {p:.2f}" for desk, p in result.probabilities.items())
    print(f"Message: {arguments.message}\nRoute:   {result.label} ({shares})", flush=True)
    pages = [Document(Path(title), text).whole() for title, text in PAGES[result.label].items()]
    turns = [Turn("user", arguments.message)]
    print_answer(engine, ChatRequest(turns, ChatSettings(max_tokens=128), pages), "Answer:  ")
