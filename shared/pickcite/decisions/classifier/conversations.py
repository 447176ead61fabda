"""Which turns of a conversation are about what the user wants now."""

import asyncio
import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pickcite.decisions.classifier.gate import log_odds_of
from pickcite.decisions.classifier.shipped import shipped
from pickcite.decisions.classifier.topics import are_topics
from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import message_text, text_and_images
from pickcite.decisions.reads.yes_no import WayOut, YesNo
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message
from pickcite.text.negation import has_negation
from pickcite.text.terms import terms_in_order

WORDS, NEAR = "words", "near"

# A longer message says what it is about. Of the assistant's, the end is what a user replies to.
_LONGEST_REPLY, _ASKED_LAST = 300, 160
_SHOWN = 'Assistant: "{}"\nUser: "{}"'
# With the subject that the user brings up, if any.
_EXAMPLES = [
    ("On which day?", "Sunday", None),
    ("I am sorry. A new one is on its way.", "Also, how do I get to the station?", "directions"),
    ("Is ten o'clock all right?", "yes, fine", None),
    ("It is 90 metres tall. Anything else?", "i want to return these shoes", "returns"),
    ("It costs 200 euros.", "and for students?", None),
    ("For how long?", "Actually, who painted this picture?", "painting"),
    ("The printer is offline.", "Can you do it anyway?", None),
    ("Im Büro.", "Danke. Wie spät ist es?", "time"),
    ("Whose name shall I put down?", "Put it in the club's name please", None),
    ("Each side has sixteen pieces.", "how are you doing today", "greeting"),
    ("Which one?", "the green one on the left", None),
    ("It leaves at nine.", "ok, next: parking rules", "parking"),
    ("Here is the list.", "make it shorter please", None),
    ("Your code is sent.", "change my nickname", "nickname"),
    ("How many guests?", "we are four", None),
    ("It is ready.", "thanks. what is a good name for a cat", "names"),
    ("The hall costs 300 a night.", "does that include cleaning?", None),
    ("It is on the second floor.", "hello there", "greeting"),
    ("Here is the map.", "can you forward it to my sister too", None),
]
_FURTHER_EXAMPLES = [
    ("It is open on Monday.", "and the day after?", None),
    ("Which floor?", "Lost property please", "lost property"),
    ("Where do you live?", "near Leeds", None),
]
# A model of 3B errs on one turn in eight with either question, but seldom on the same turns.
QUESTIONS = {
    "stands alone": YesNo(
        "Label the user's turn as Request (it names a subject of its own) or Fragment (it answers "
        "the assistant, or is a follow-up that points back to earlier messages).",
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
        examples=[(_SHOWN.format(*turn), bool(new)) for *turn, new in _EXAMPLES],
    ),
    "new subject": WayOut(
        "If the user's turn brings up a new subject, name it in a word or two. If it only answers "
        "the assistant, or follows up on what was said, reply Same.",
        [
            _SHOWN.format("Your room is ready.", "Also, how do I rent a bike?"),
            _SHOWN.format("The pool is open. Anything else?", "One more thing: I need a dentist."),
        ],
        [
            _SHOWN.format("Which coat is yours?", "the long one"),
            _SHOWN.format("Did you mean the north gate?", "that is correct"),
        ],
        no="Same",
        examples=[
            (_SHOWN.format(*turn), new or False) for *turn, new in _EXAMPLES + _FURTHER_EXAMPLES
        ],
    ),
}
_DECLINES = YesNo(
    "Label the user's turn as Declines (it turns down or puts off what the assistant offers) or "
    "Accepts (it agrees, picks something or says what they need).",
    [_SHOWN.format("Would you like a map?", "I'm fine, thanks")],
    [_SHOWN.format("Would you like a map?", "yes please")],
    yes="Declines",
    no="Accepts",
    examples=[
        (_SHOWN.format(asked, said), declines)
        for asked, said, declines in [
            ("Shall I call a taxi?", "sure", False),
            ("Do you want a reminder too?", "maybe later", True),
            ("Is it the door or the window?", "the second", False),
            ("I can print it for you.", "nah", True),
            ("What do you need?", "a towel", False),
            ("Would you like dessert?", "that's all, thank you", True),
        ]
    ],
)


def user_turns(messages: Sequence[Message]) -> list[int]:
    return [at for at, message in enumerate(messages) if message["role"] == "user"]


def kind_of(space: str, findings: Collection[str]) -> str:
    return ", ".join([space, *(name for name in QUESTIONS if name in findings)])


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
        reader = None if text_and_images(turns)[1] else self.reader
        if reader and await are_topics(reader, self.options):
            turns, used = await self._naming(turns, reader)
            usage += used
        return turns, usage

    async def findings(self, asked: str, said: str) -> tuple[dict[str, float], Usage]:
        """What speaks for a request: its length, its nearness to a label, and the model."""
        found = {
            WORDS: math.log1p(len(list(terms_in_order(said)))),
            NEAR: await asyncio.to_thread(self.nearness, said),
        }
        usage = Usage()
        with suppress(ContextOverflowError):  # A question's own examples take 600 tokens.
            for name, question in QUESTIONS.items():
                if self.reader and await question.is_understood(self.reader):
                    odds, used = await question.log_odds(self.reader, _shown(asked, said))
                    found |= {} if odds is None else {name: odds}
                    usage += used
        return found, usage

    async def _is_request(self, before: Message, message: Message) -> tuple[bool, Usage]:
        if len(said := message_text(message)) > _LONGEST_REPLY:
            return True, Usage()
        found, usage = await self.findings(_asked_by(before), said)
        return log_odds_of(shipped().requests[kind_of(self.space, found)], found) > 0, usage

    async def _naming(
        self, turns: Sequence[Message], reader: Reader
    ) -> tuple[Sequence[Message], Usage]:
        """The request, unless a later exchange names a subject: "Shall I cancel it too?" "Yes"."""
        own, usage = await asyncio.to_thread(self.nearness, message_text(turns[0])), Usage()
        idle = shipped().clearly_near[self.space]
        near = max(idle, (idle + own) / 2)  # More like the request than like idle talk.
        for at in user_turns(turns)[:0:-1]:
            asked, said = _asked_by(turns[at - 1]), message_text(turns[at])
            if (
                has_negation(said)
                or await asyncio.to_thread(self.nearness, f"{asked} {said}") <= near
            ):
                continue
            declines, used = await _DECLINES.log_odds(reader, _shown(asked, said))
            usage += used
            if declines is not None and declines < 0:
                return [{"role": "assistant", "content": asked}] * bool(asked) + [turns[at]], usage
        return turns[:1], usage


def _shown(asked: str, said: str) -> str:
    return _SHOWN.format(*(" ".join(one.split()) for one in (asked, said)))


def _asked_by(message: Message) -> str:
    return message_text(message)[-_ASKED_LAST:] if message["role"] == "assistant" else ""
