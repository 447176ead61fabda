"""Which turns of a conversation are about what the user wants now."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pickcite.decisions.classifier.gate import log_odds_of
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.classifier.topics import are_topics
from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import message_text, text_and_images
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message
from pickcite.text.terms import terms_in_order

WORDS, NEAR, READ = "words", "near", "read"

# A longer message says what it is about. Of the assistant's, the end is what a user replies to.
_LONGEST_REPLY, _ASKED_LAST = 300, 160
_SHOWN = 'Assistant: "{}"\nUser: "{}"'
_STANDS_ALONE = YesNo(
    "Label the user's turn as Request (it names a subject of its own) or Fragment (it answers the "
    "assistant, or is a follow-up that points back to earlier messages).",
    [
        _SHOWN.format("Here is the timetable.", "What is the capital of Peru?"),
        _SHOWN.format("Your room is ready.", "Also, how do I rent a bike?"),
    ],
    [
        _SHOWN.format("Which coat is yours?", "the long one"),
        _SHOWN.format("Is it urgent?", "yes"),
    ],
    yes="Request",
    no="Fragment",
    examples=[
        (_SHOWN.format(asked, said), stands_alone)
        for asked, said, stands_alone in [
            ("On which day?", "Sunday", False),
            ("I am sorry. A new one is on its way.", "Also, how do I get to the station?", True),
            ("Is ten o'clock all right?", "yes, fine", False),
            ("It is 90 metres tall. Anything else?", "i want to return these shoes", True),
            ("It costs 200 euros.", "and for students?", False),
            ("For how long?", "Actually, who painted this picture?", True),
            ("The printer is offline.", "Can you do it anyway?", False),
            ("Im Büro.", "Danke. Wie spät ist es?", True),
            ("Whose name shall I put down?", "Put it in the club's name please", False),
            ("Each side has sixteen pieces.", "how are you doing today", True),
            ("Which one?", "the green one on the left", False),
            ("It leaves at nine.", "ok, next: parking rules", True),
            ("Here is the list.", "make it shorter please", False),
            ("Your code is sent.", "change my nickname", True),
            ("How many guests?", "we are four", False),
            ("It is ready.", "thanks. what is a good name for a cat", True),
            ("The hall costs 300 a night.", "does that include cleaning?", False),
            ("It is on the second floor.", "hello there", True),
            ("Here is the map.", "can you forward it to my sister too", False),
        ]
    ],
)


def user_turns(messages: Sequence[Message]) -> list[int]:
    return [at for at, message in enumerate(messages) if message["role"] == "user"]


def kind_of(space: str, with_read: bool) -> str:
    return f"{space} and the model" if with_read else space


@dataclass(frozen=True)
class Subjects:
    reader: Reader | None
    options: Sequence[Option]
    space: str
    """The signal in which `nearness` is taken."""
    nearness: Callable[[str], float]
    """Of a text to the nearest label."""

    async def current(self, messages: Sequence[Message]) -> tuple[Sequence[Message], Usage]:
        """From the user's last request, which is a message that can be understood by itself."""
        asked, usage = user_turns(messages), Usage()
        start = asked[0] if asked else 0
        for at in asked[:0:-1]:
            is_request, used = await self._is_request(messages[at - 1], messages[at])
            usage += used
            if is_request:
                start = at
                break
        turns = messages[start:]
        if not asked or start == asked[-1] or turns[-1]["role"] != "user":
            return turns, usage
        # "March" blurs what a request is about. But a reply has a tone, and may hold an image.
        if (
            self.reader
            and not text_and_images(turns)[1]
            and await are_topics(self.reader, self.options)
        ):
            turns = await asyncio.to_thread(self._naming, turns)
        return turns, usage

    async def findings(self, asked: str, said: str) -> tuple[dict[str, float], Usage]:
        """What speaks for a request: its length, its nearness to a label, and the model."""
        found = {
            WORDS: math.log1p(len(list(terms_in_order(said)))),
            NEAR: await asyncio.to_thread(self.nearness, said),
        }
        shown = _SHOWN.format(*(" ".join(one.split()) for one in (asked[-_ASKED_LAST:], said)))
        try:
            if self.reader and await _STANDS_ALONE.is_understood(self.reader):
                odds, usage = await _STANDS_ALONE.log_odds(self.reader, shown)
                return found if odds is None else found | {READ: odds}, usage
        except ContextOverflowError:  # The question's own examples take 600 tokens.
            pass
        return found, Usage()

    async def _is_request(self, before: Message, message: Message) -> tuple[bool, Usage]:
        if len(said := message_text(message)) > _LONGEST_REPLY:
            return True, Usage()
        found, usage = await self.findings(_asked_by(before), said)
        return log_odds_of(shipped().requests[kind_of(self.space, READ in found)], found) > 0, usage

    def _naming(self, turns: Sequence[Message]) -> Sequence[Message]:
        """The request, unless a later exchange names a subject: "Shall I cancel it too?" "Yes"."""
        near = max(shipped().clearly_near[self.space], self.nearness(message_text(turns[0])))
        for at in user_turns(turns)[:0:-1]:
            asked = _asked_by(turns[at - 1])
            if self.nearness(f"{asked[-_ASKED_LAST:]} {message_text(turns[at])}") > near:
                return turns[at - bool(asked) : at + 1]
        return turns[:1]


def _asked_by(message: Message) -> str:
    return message_text(message) if message["role"] == "assistant" else ""
