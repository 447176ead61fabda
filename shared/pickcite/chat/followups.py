"""A follow-up as a query that a retriever can use without the conversation."""

from collections.abc import Sequence

import regex

from pickcite.chat import gates
from pickcite.chat.conversation import Turn
from pickcite.chat.events import collect
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings
from pickcite.citations.markers import SHAPE, without_marks
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.prompts import Message
from pickcite.text.terms import terms

_REQUEST = (
    "Rewrite each follow-up as a question that can be understood without the chat. "
    "If it already can be, repeat it."
)
_EXAMPLES = [
    (
        ["user: When does the museum open on Mondays?", "assistant: At ten."],
        "and on Sundays?",
        "When does the museum open on Sundays?",
    ),
    (
        ["user: Where does the Rhine rise?", "assistant: In the Swiss Alps."],
        "How do I renew a passport?",
        "How do I renew a passport?",
    ),
    (
        ["user: What is a heat pump?", "assistant: A device that moves heat into a building."],
        "Is it expensive to run?",
        "Is a heat pump expensive to run?",
    ),
]
# The subject of a follow-up is in the last few messages, and near their start.
_MESSAGES, _CHARACTERS = 4, 300
_MAX_TOKENS = 64


async def search_query(source: EngineSource, turns: Sequence[Turn], settings: ChatSettings) -> str:
    """What to search for to answer the last turn.

    Also for what looks like small talk: that is a guess, and a reworded reply needs its sources.
    """
    if not turns or turns[-1].role != "user":
        raise InputError("The conversation must end with the user's message.")
    own = {name: getattr(settings, name) for name in ("lora", "priority", "uncited_replies")}
    generation = Generation(
        await source.aget(), ChatSettings(max_tokens=_MAX_TOKENS, stop=["\n"], **own)
    )
    question = turns[-1].text.strip()
    said = [turn for turn in turns[:-1] if turn.role in ("user", "assistant") and turn.text]
    if not said:
        return question
    if not await gates.needs_sources(generation, question):
        return " ".join([*(_gist(turn, settings.unsupported_mark) for turn in said[-2:]), question])
    messages: list[Message] = []
    for chat, follow_up, rewritten in _EXAMPLES:
        asked = _asked(chat, follow_up)
        messages += [
            {"role": "user", "content": asked if messages else f"{_REQUEST}\n\n{asked}"},
            {"role": "assistant", "content": rewritten},
        ]
    lines = [f"{t.role}: {_gist(t, settings.unsupported_mark)}" for t in said[-_MESSAGES:]]
    messages.append({"role": "user", "content": _asked(lines, question)})
    query = collect([event async for event in generation.text(messages)]).answer.text.strip()
    # A rewrite adds to the user's own words, and must not lose them.
    return query if terms(question) <= terms(query) else f"{query} {question}".strip()


def _gist(turn: Turn, mark: str) -> str:
    text = without_marks(turn.text, mark)[:_CHARACTERS]
    if turn.role == "assistant":
        text = regex.sub(rf" ?(?:{SHAPE})", "", text)
    return " ".join(text.split())


def _asked(chat: list[str], follow_up: str) -> str:
    return "\n".join(["Chat:", *chat, "", f"Follow-up: {follow_up}"])
