"""What is read before a cited answer: whether it needs sources, and whether they answer."""

from collections.abc import Sequence
from dataclasses import replace

from pickcite.chat.generation import Generation
from pickcite.decisions.reads.yes_no import EitherWord, WayOut, YesNo
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message

# Nobody says thanks at such length, and reading it twice would cost as much as answering it.
_MAX_SMALL_TALK = 300
_SAID = 'Message: "{}"'
_ASKS = YesNo(
    "Label each message as Topic (it asks about a subject, or names one) or Chat (thanks, a "
    "greeting, or a request to reword the last reply).",
    [_SAID.format(text) for text in ("and in winter?", "Opening hours", "List the main rivers")],
    [_SAID.format(text) for text in ("Many thanks", "Hey", "Use fewer words")],
    yes="Topic",
    no="Chat",
    in_doubt_yes=True,
    examples=[
        (_SAID.format(text), asks)
        for text, asks in {
            "When does the shop open?": True,
            "Thank you very much": False,
            "what about Sundays": True,
            "Rewrite your answer as a list": False,
            "Hi, how is it going?": False,
            "Warranty terms": True,
            "That is too long, cut it down": False,
            "Nice. Explain how refunds work": True,
            "Got it, goodbye": False,
            "Give me a summary of the report": True,
            "Say it in French": False,
            "¿Cuánto cuesta el envío?": True,
            "Merci beaucoup !": False,
            "I read that bees sleep in winter": True,
        }.items()
    ],
)
_WHOLE = YesNo(
    "Label each request about some documents as Summary (it takes all of their text) or Fact (a "
    "few passages can answer it).",
    [_SAID.format(text) for text in ("Sum it all up", "What is this report about?")],
    [
        _SAID.format(text)
        for text in (
            "Who signed it?",
            "What is the fee for a late return?",
            "What do the members of the guild call their yearly meeting?",
        )
    ],
    yes="Summary",
    no="Fact",
    examples=[
        (_SAID.format(text), whole)
        for text, whole in {
            "When does the shop open?": False,
            "Give me an overview": True,
            "Summarise the rule on refunds": False,
            "What are the main points?": True,
            "How do I install it?": False,
            "Warranty terms": False,
            "Compare the two papers": True,
            "Thank you": False,
            "Fasse den Text zusammen": True,
            "¿Cuánto cuesta el envío?": False,
        }.items()
    ],
)

_PLAIN = (
    "Sources:\n\n[1] The museum opens at ten and closes at six. Entry is free on Mondays.\n\n"
    "[2] The river rises in the northern hills. It is 340 kilometres long.\n\nQuestion: {}"
)
_ANSWERED = WayOut(
    "Reply with the short answer from the sources. If they do not state it, reply with the one "
    "word Unanswerable.",
    [_PLAIN.format(text) for text in ("On which day is entry free?", "Where does the river rise?")],
    [_PLAIN.format(text) for text in ("Who won the chess match?", "Who founded the museum?")],
    no="Unanswerable",
)
# In its place for a model that takes the way out at random, as a small one does.
_CONTAINED = YesNo(
    "Do the sources contain the answer to this question? Answer Yes or No.",
    _ANSWERED.plain_yes,
    _ANSWERED.plain_no,
)
# A keyword or a complaint has no short answer.
_DOABLE = replace(
    _CONTAINED,
    request="Can this be answered, at least in part, from the sources? Answer Yes or No.",
)
# However it is asked, a model often takes an answer of no for no answer. And it cannot tell a
# yes-or-no question when asked to, but shows that it is one by answering it so.
_BINARY = EitherWord(
    "Reply with one word, in English.",
    ["Is it free?", "are a motor and a gearbox the same thing?"],
    ["Who signed it?", "What is the fee for a late return?"],
)


async def needs_sources(generation: Generation, message: str) -> bool:
    """False for thanks, a greeting or a request to reword the last reply."""
    if generation.settings.uncited_replies == "never" or len(message) > _MAX_SMALL_TALK:
        return True
    return await _guess(_ASKS, generation, _SAID.format(message.strip())) is not False


async def is_about_the_whole(generation: Generation, message: str) -> bool | None:
    """True if no search can serve it, as for a summary. None if the model cannot tell."""
    return await _guess(_WHOLE, generation, _SAID.format(message.strip()))


async def _guess(asked: YesNo, generation: Generation, state: str) -> bool | None:
    if not generation.engine.judge:
        return None
    try:
        found, usage = await asked.probability(generation.reader, state)
    except ContextOverflowError:  # A question's own examples can take 400 tokens.
        return None
    generation.usage += usage
    return None if found is None else found >= 0.5


async def is_answerable(generation: Generation, messages: Sequence[Message], question: str) -> bool:
    """The read goes on from the conversation, so that the answer finds the sources cached."""
    # Whether a model can answer is not for another to say.
    is_own = generation.engine.judge is generation.engine
    if not (is_own and (enough := generation.settings.abstain_below)):
        return True
    history, state = list(messages), f"Question: {question}"
    if history[-1]["role"] == "user":
        shown = history.pop()["content"]
        state = shown if shown.rstrip().endswith(question) else f"{shown}\n\n{state}"
    reader = replace(generation.reader, history=history)

    async def holds(asked: YesNo) -> bool:
        found, usage = await asked.probability(reader, state)
        generation.usage += usage
        return found is None or found >= enough

    # Every read must say no: a needless answer is checked, but a needless refusal is lost.
    if await holds(_ANSWERED if await _ANSWERED.is_understood(reader) else _CONTAINED):
        return True
    return await holds(_DOABLE) or await _guess(_BINARY, generation, question) is True
