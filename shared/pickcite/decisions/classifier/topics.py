"""Whether labels are things to ask for, or describe a message, as `angry` and `english` do."""

from collections.abc import Sequence

from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.errors import ContextOverflowError

_LISTED = 8
_ARE_TOPICS = YesNo(
    "Label each list as Topics (things that a person can ask for or ask about) or Traits (they "
    "describe a message itself: its tone, language, kind or rating).",
    ["List: payments, shipping, account", "List: book, cancel"],
    ["List: good, bad", "List: formal, casual"],
    yes="Topics",
    no="Traits",
    examples=[
        (f"List: {listed}", answer)
        for listed, answer in {
            "taxi, bike_hire, timetable": True,
            "happy, unhappy": False,
            "repairs, rent, keys": True,
            "Spanish, Dutch, Italian": False,
            "minor, major, critical": False,
            "hr_team, legal_team": True,
            "safe, offensive, advert": False,
            "pause, upgrade": True,
            "0, 1, 2, 3": False,
        }.items()
    ],
)


async def are_topics(reader: Reader, options: Sequence[Option]) -> bool:
    listed = ", ".join(option.name for option in options[:_LISTED])
    try:
        odds, _ = await _ARE_TOPICS.log_odds(reader, f"List: {listed}", remembered=True)
    except ContextOverflowError:
        return False
    return odds is not None and odds > 0
