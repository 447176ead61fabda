"""Where a reply's text starts, and how a thought opens and closes, as the chat template shows.

It is learnt by rendering finished turns, with known texts, beside the prompt that asks for one.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pickcite.errors import InputError
from pickcite.prompts.tokenized import TokenizedPrompt
from pickcite.prompts.vocabulary import Vocabulary

_ASKED, _ANSWER, _THOUGHT = "probe_question", "probe_answer", "probe_thought"
# Templates differ in the key that they take a thought from.
_THINKING = dict.fromkeys(("reasoning", "reasoning_content", "thinking"), _THOUGHT)
_CALL = {"id": "probe0001", "type": "function", "function": {"name": "probe", "arguments": "{}"}}
_TAG = re.compile(r"[<\[](?:\w+:)?think[>\]]", re.I)
_CLOSING_TAG = re.compile(r"[<\[]/(?:\w+:)?think[>\]]", re.I)


@dataclass(frozen=True)
class Thinking:
    opening: str
    """From the prompt to the thought's text. Empty where the prompt has opened it."""
    end: str
    """The tag by which the model ends it."""
    closing: str
    """From the thought's text to where an answer and a call part."""
    unasked: bool
    """Whether the model thinks without being told to."""


# Some of Gemma 4's templates never render one.
_GEMMA = Thinking("<|channel>thought\n", "<channel|>", "\n<channel|>", unasked=False)


@dataclass(frozen=True)
class ReplyForm:
    tail: str
    """How the prompt ends, after the user's text."""
    thinking: Thinking | None = None
    no_thought: str = ""
    """From the prompt to where an answer and a call part, if there is no thought."""
    header: str = ""
    """From there to an answer's text, such as the name of a channel."""
    space: str = ""
    """What precedes that text but belongs to its first token."""

    @property
    def always_thinks(self) -> bool:
        return bool(self.thinking and self.thinking.unasked)

    @property
    def is_past_a_thought(self) -> bool:
        return bool(_CLOSING_TAG.search(self.tail))

    @property
    def has_channels(self) -> bool:
        return bool(self.header.strip())

    @property
    def before_a_call(self) -> str:
        """Like `no_thought`. A model that names its channel first names that of a thought."""
        if self.thinking and self.has_channels:
            return self.thinking.opening + self.thinking.closing
        return self.no_thought

    def follows(self, prompt: TokenizedPrompt, vocabulary: Vocabulary) -> bool:
        """False for a prompt that the caller, or a system message, has ended in another way."""
        ending = vocabulary.decode(prompt.token_ids[-len(self.tail.encode()) - 1 :])
        return "".join(ending.split()).endswith("".join(self.tail.split()))


Render = Callable[[Sequence[dict[str, Any]], bool], str]
"""Gives the text of some messages, with or without the prompt for a reply."""


def learn(render: Render, vocabulary: Vocabulary, first_words: str = "") -> ReplyForm:
    """`first_words` are how the model begins a reply of its own, where that is known."""

    def after_question(*turns: dict[str, Any]) -> str:
        try:
            text = render([{"role": "user", "content": _ASKED}, *turns], not turns)
        except InputError:
            return ""
        return text.rpartition(_ASKED)[2]

    prompt = after_question()
    answer = {"role": "assistant", "content": _ANSWER}
    lead = _between(after_question(answer), prompt, _ANSWER) or ""
    calling = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
    samples = (after_question(turn | _THINKING) for turn in (answer, calling))
    shown = (_shown(sample, prompt, lead, vocabulary) for sample in samples)
    thinking = next(filter(None, shown), None) or _tagged(render, prompt, first_words, vocabulary)
    if thinking and (begun := first_words.strip()) and thinking.opening.strip():
        opens = begun.startswith(thinking.opening.strip())
        thinking = replace(thinking, unasked=thinking.unasked or opens)
    if thinking and thinking.end in lead:
        return ReplyForm(prompt, thinking, no_thought=lead)
    no_thought = thinking.opening + thinking.closing if thinking and thinking.unasked else ""
    header = lead.rstrip(" ")
    return ReplyForm(prompt, thinking, no_thought, header, lead[len(header) :])


def _between(sample: str, start: str, end: str) -> str | None:
    before, found, _ = sample.partition(end)
    return before[len(start) :] if found and before.startswith(start) else None


def _shown(sample: str, prompt: str, lead: str, vocabulary: Vocabulary) -> Thinking | None:
    """The thought of a template that renders one."""
    if (opening := _between(sample, prompt, _THOUGHT)) is None:
        return None
    closing, answered, _ = sample.partition(_THOUGHT)[2].partition(_ANSWER)
    if not (end := vocabulary.first_control(closing) or (closing.strip() if answered else "")):
        return None
    if not answered:  # A call follows.
        closing = closing[: closing.index(end) + len(end)]
    elif end not in lead:
        closing = closing.removesuffix(lead)
    return Thinking(opening, end, closing, unasked=not opening.strip())


def _tagged(render: Render, prompt: str, first_words: str, words: Vocabulary) -> Thinking | None:
    """A thought between tags that the prompt, the model or its vocabulary has."""

    def closing_of(tag: str) -> str:
        return f"{tag[0]}/{tag[1:]}"

    try:
        whole = render([{"role": "user", "content": _ASKED}], True)
    except InputError:
        return None
    if {_GEMMA.end, words.first_control(_GEMMA.opening)} <= words.control_ids.keys():
        return None if _GEMMA.end in prompt else _GEMMA
    written = [*_TAG.findall(whole), *_TAG.findall(first_words)]
    known = [
        t for t in words.control_ids if _TAG.fullmatch(t) and closing_of(t) in words.control_ids
    ]
    if not (tag := next(iter(written + known), None)):
        return None
    end, line = closing_of(tag), "\n" * tag.startswith("<")
    if end in prompt:
        return None
    opening = "" if prompt.rstrip().endswith(tag) else tag + line
    return Thinking(opening, end, line + end + 2 * line, unasked=bool(written))
