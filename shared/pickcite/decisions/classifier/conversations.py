"""Which turns of a conversation are about what the user wants now."""

from collections.abc import Sequence

from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import message_text
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message
from pickcite.text.terms import CLAUSE_WORDS, terms_in_order

# A longer message says what it is about. Of the assistant's, the end is what a user replies to.
_LONGEST_REPLY, _ASKED_LAST = 300, 160
_SHOWN = 'Assistant: "{}"\nUser: "{}"'
_STANDS_ALONE = YesNo(
    "Label the user's turn as Request (it names a subject of its own) or Fragment (it answers the "
    "assistant, or is a follow-up that points back to earlier messages).",
    [
        _SHOWN.format("Here is the timetable.", "i would like a wake-up call"),
        _SHOWN.format("Your room is ready.", "Now close my tab."),
        _SHOWN.format("Which floor?", "Lost property please"),
    ],
    [
        _SHOWN.format("Which coat is yours?", "the long one with the red lining"),
        _SHOWN.format("Where shall we meet?", "at the harbour"),
        _SHOWN.format("The walk takes an hour.", "is there a quicker way than that?"),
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


async def current_turns(
    messages: Sequence[Message], reader: Reader | None
) -> tuple[Sequence[Message], Usage]:
    """From the user's last message that can be understood by itself."""
    asked, usage = user_turns(messages), Usage()
    for at in asked[:0:-1]:
        stands_alone, used = await _stands_alone(messages[at - 1], messages[at], reader)
        usage += used
        if stands_alone:
            return messages[at:], usage
    return messages[asked[0] :] if asked else messages, usage


async def _stands_alone(
    before: Message, message: Message, reader: Reader | None
) -> tuple[bool, Usage]:
    said, asked = message_text(message), message_text(before) * (before["role"] == "assistant")
    if len(said) > _LONGEST_REPLY:
        return True, Usage()
    try:
        if reader and await _STANDS_ALONE.is_understood(reader):
            shown = _SHOWN.format(*(" ".join(one.split()) for one in (asked[-_ASKED_LAST:], said)))
            odds, usage = await _STANDS_ALONE.log_odds(reader, shown)
            if odds is not None:
                return odds > 0, usage
    except ContextOverflowError:  # The question's own examples take 600 tokens.
        pass
    return len(list(terms_in_order(said))) > CLAUSE_WORDS, Usage()
