"""Conversations around the rows of clinc_domains. The turns that join them are model-written."""

import random
from collections.abc import Sequence
from typing import TypeVar

from benchmarks.harness import Row

T = TypeVar("T")

# Each split has every second one of these, so that no prompt is chosen on the reported wording.
_ANSWERS = {
    "banking": ("I checked with your bank, and the account is in order.", "Your bank has done it."),
    "credit_cards": ("That is noted on your credit card.", "Your card issuer has the details."),
    "kitchen_and_dining": ("Here you go. Enjoy your meal!", "I found that in the food guide."),
    "home": ("Your list and your devices are up to date.", "That is all set on your home hub."),
    "auto_and_commute": ("I have sent that to your car.", "All set. Drive safely!"),
    "travel": ("I have added that to your trip.", "Here is what travellers need to know."),
    "utility": ("I worked it out and put it on your screen.", "Done, the result is above."),
    "work": ("HR has that on file for you.", "Your employer's portal now shows it."),
    "small_talk": ("Ha, I enjoy chatting with you.", "What a nice thing to talk about!"),
    "meta": ("All right, I have changed how I respond.", "Understood, my settings are updated."),
}
_CLOSINGS = ("", "", " Anything else?", " Can I help with something else?", " Is that all right?")
_OPENINGS = ("", "", "", "", "also, ", "thanks. ", "ok and ", "now ", "one more thing: ", "great, ")
_REPLIES = (
    ("For which month?", "March"),
    ("For which day?", "friday"),
    ("Shall I go ahead?", "yes please"),
    ("Do you want me to do that now?", "sure"),
    ("Where are you at the moment?", "in chicago"),
    ("Which city are you in?", "Paris"),
    ("I see two that match. Which do you mean?", "the second one"),
    ("There are several options. Which would you like?", "the first"),
    ("At what time?", "around 7 pm"),
    ("By when do you need it?", "tomorrow morning"),
    ("Under which name?", "it's under my own"),
    ("Is this for you or for someone else?", "for my daughter"),
    ("Would you like the details?", "no, keep it short"),
    ("Should I send it by email as well?", "no thanks"),
    ("Here is what I found.", "tell me more"),
    ("This is what I have.", "why is that?"),
    ("That is the answer for today.", "and for next week?"),
    ("That holds for this year.", "what about last year"),
    ("Sorry, that did not work.", "try again"),
    ("I could not finish that.", "can you give it another go?"),
    ("Can you confirm your PIN?", "4471"),
    ("What is your postcode?", "94110"),
    ("Did you mean the usual one?", "that's right"),
    ("Have I understood you correctly?", "yep, exactly"),
    ("How many?", "just two"),
    ("How urgent is it?", "as soon as possible"),
)


def changing(rows: Sequence[Row], split: str) -> list[Row]:
    """Each row ends a conversation that was about another domain. `alone` is its last message."""
    chance, made = random.Random(0), []
    for row in rows:
        last = chance.choice(_half(_OPENINGS, split)) + row["text"]
        before = _exchanges(chance, rows, row, chance.choice((1, 1, 2)), split)
        made.append(row | {"text": [*before, _turn("user", last)], "alone": last})
    return made


def replying(rows: Sequence[Row], split: str) -> list[Row]:
    """Each row is followed by one or two short replies, and may follow another subject."""
    chance, made = random.Random(0), []
    for row in rows:
        turns = _exchanges(chance, rows, row, chance.choice((0, 1)), split)
        turns.append(_turn("user", row["text"]))
        for asked, reply in chance.sample(replies(split), chance.choice((1, 1, 2))):
            turns += [_turn("assistant", asked), _turn("user", reply)]
        made.append(row | {"text": turns, "alone": row["text"]})
    return made


def replies(split: str) -> Sequence[tuple[str, str]]:
    return _half(_REPLIES, split)


def _exchanges(
    chance: random.Random, rows: Sequence[Row], row: Row, count: int, split: str
) -> list[Row]:
    turns = []
    for other in chance.sample([one for one in rows if one["label"] != row["label"]], count):
        [answer] = _half(_ANSWERS[other["label"]], split)
        answer += chance.choice(_CLOSINGS)
        turns += [_turn("user", other["text"]), _turn("assistant", answer)]
    return turns


def _half(items: Sequence[T], split: str) -> Sequence[T]:
    return items[split == "test" :: 2]


def _turn(role: str, content: str) -> Row:
    return {"role": role, "content": content}
