"""How a model writes calls, learnt by rendering sample calls through its chat template.

A format is the text around what the model chooses: names, keys and values.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

from pickcite.engines import Engine
from pickcite.engines.schemas.spelling import ONE_LINE, Spelling
from pickcite.errors import InputError
from pickcite.prompts import Renderer
from pickcite.tools.definitions import Tool

NAME = "probe_first"
"""Stands for the tool's name, in a format that repeats it."""
_CALL_ID = re.compile(r"probe000\d")

_SECOND, _ABOUT, _ANSWER, _RESULT = "probe_second", "probe_about", "probe_answer", "probe_result"
_TEXT = "probe\ntext"
_ARGUMENTS = {"probe_a": _TEXT, "probe_b": 7319, "probe_c": 8642}
_PARAMETERS = {"type": "object", "properties": {"probe_a": {"type": "string", "description": "A"}}}
# A template that cannot render a call may still spell one out, with placeholders, for the model.
_DESCRIBED = re.compile(r'(<[^<>\s]+>\s*\{"name": )"?[^,"]+"?(, "\w+": )[^{}\n]+(\}\s*</[^<>\s]+>)')


@dataclass(frozen=True)
class Ending:
    """What follows a call's last value."""

    last: str
    """Up to the end of the reply."""
    next_call: str | None
    """Up to the next call's name. None if a reply holds only one."""


@dataclass(frozen=True)
class Keyed:
    """Arguments that are written key by key, such as `<parameter=city>Oslo</parameter>`."""

    to_value: str
    """From a key to a value in JSON."""
    to_key: str
    """From such a value to the next key."""
    value_end: str
    """What follows every value, or nothing."""
    text: tuple[str, str] | None
    """From a key to a string that is written unescaped, and what closes it besides `value_end`."""
    bare: Ending
    """What follows the name of a call without arguments."""


@dataclass(frozen=True)
class CallFormat:
    opening: str
    """From the start of the reply to the name."""
    to_arguments: str
    """From the name to the arguments' JSON, or to their first key."""
    ending: Ending
    closing: str = ""
    """What follows a call's JSON whether or not another call does."""
    keyed: Keyed | None = None
    spelling: Spelling = ONE_LINE


@dataclass(frozen=True)
class ToolTemplate:
    calls: CallFormat | None
    """None where the template shows no tools, or does not say how to call them."""
    keeps_calls: bool
    """Whether it shows earlier calls and their results."""
    keeps_results: bool
    """Whether it shows a result whose call it was given only as text."""
    marks_results: bool = True
    """Whether a result looks any different from a message of the user's."""


_learnt: WeakKeyDictionary[Engine, ToolTemplate] = WeakKeyDictionary()


def template_of(engine: Engine) -> ToolTemplate:
    if engine.decider or not engine.takes_ids:
        return ToolTemplate(None, False, False)
    if engine not in _learnt:
        _learnt[engine] = learn(engine.renderer)
    return _learnt[engine]


def call_id(number: int) -> str:
    """Some templates take only nine letters or digits."""
    return f"call{number:05}"


def filled(text: str, name: str, number: int) -> str:
    """A piece of a format, for one call. Some repeat the tool's name, and some write its id."""
    return _CALL_ID.sub(call_id(number), text).replace(NAME, name)


def learn(renderer: Renderer) -> ToolTemplate:
    samples = _Samples(renderer)
    prompt = samples.render([], prompt=True)
    result = {"role": "tool", "content": _RESULT, "tool_call_id": "probe0001", "name": NAME}
    history = samples.render([_calling(_ARGUMENTS), result], prompt=True)
    spelt_out = samples.render([{"role": "assistant", "content": _ANSWER}, result], prompt=True)
    keeps_calls, calls = "7319" in history and _RESULT in history, None
    if _ABOUT in prompt:
        with suppress(ValueError):  # The sample is not laid out as any call that we can write.
            calls = samples.call_format(prompt) if keeps_calls else _described(prompt)
    said = [{"role": "assistant", "content": _ANSWER}, {"role": "user", "content": _RESULT}]
    marks_results = spelt_out != samples.render(said, prompt=True)
    return ToolTemplate(calls, keeps_calls, _RESULT in spelt_out, marks_results)


class _Samples:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        controls = sorted(renderer.vocabulary.control_ids, key=len, reverse=True)
        self._piece = re.compile("|".join([*map(re.escape, controls), "."]), re.S)

    def render(self, turns: list[dict[str, Any]], prompt: bool = False) -> str:
        """Empty if the template refuses."""
        tools = [Tool(name, _ABOUT, _PARAMETERS).to_openai() for name in (NAME, _SECOND)]
        options = {"enable_thinking": False, "add_generation_prompt": prompt}
        try:
            return self._renderer.template(
                [{"role": "user", "content": "x"}, *turns], tools, options
            )
        except InputError:
            return ""

    def call_format(self, prompt: str) -> CallFormat:
        answer = self.render([{"role": "assistant", "content": _ANSWER}])
        sample = self.render([_calling(_ARGUMENTS)])
        start = len(self._shared(sample, answer))
        both = sample[len(self._shared(prompt, sample)) : start]
        skipped = self._renderer.reply_form({"enable_thinking": False}).no_thought
        if "".join(both.split()) not in "".join(skipped.split()):
            raise ValueError("A call and an answer both begin with more than the prompt.")
        opening, rest = _cut(sample[start:], NAME)
        if not opening.strip():
            raise ValueError("Nothing tells a call from an answer.")
        for separators in ((", ", ": "), (",", ":")):
            if (written := json.dumps(_ARGUMENTS, separators=separators)) in rest:
                ending = self._ending(_ARGUMENTS, start, written)
                closing = self._shared(ending.last, ending.next_call or "").rstrip()
                return CallFormat(opening, _cut(rest, written)[0], ending, closing)
        text = _TEXT if _TEXT in rest else json.dumps(_TEXT)[1:-1]
        links = []
        for part in ("probe_a", text, "probe_b", "7319", "probe_c", "8642"):
            link, rest = _cut(rest, part)
            links.append(link)
        to_arguments, to_text, from_text, to_value, to_key, _ = links
        # Between ordinary quotes a string needs escapes, whatever the template does.
        closing = from_text.removesuffix(to_key)
        keyed = Keyed(
            to_value,
            to_key,
            self._shared(to_key, rest),
            (to_text, closing) if text == _TEXT and closing not in ("'", '"') else None,
            self._ending({}, start, NAME),
        )
        if keyed.text and not keyed.text[1] + keyed.value_end:
            raise ValueError("Nothing ends a string.")
        return CallFormat(
            opening, to_arguments, self._ending(_ARGUMENTS, start, "8642"), keyed=keyed
        )

    def _ending(self, arguments: Mapping[str, Any], start: int, after: str) -> Ending:
        one, two = (self.render([_calling(arguments, count)])[start:] for count in (1, 2))
        between, second, _ = two.partition(after)[2].partition(_SECOND)
        return Ending(_cut(one, after)[1], between if second else None)

    def _shared(self, first: str, second: str) -> str:
        """How both begin, without cutting a control token."""
        pairs = zip(self._piece.findall(first), self._piece.findall(second), strict=False)
        return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _described(prompt: str) -> CallFormat | None:
    if not (found := _DESCRIBED.search(prompt)):
        return None
    opening, closing = found[1] + '"', found[3]
    return CallFormat(opening, '"' + found[2], Ending(closing, f"{closing}\n{opening}"), closing)


def _calling(arguments: Mapping[str, Any], count: int = 1) -> dict[str, Any]:
    calls = [
        {
            "id": f"probe000{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for number, name in enumerate((NAME, _SECOND)[:count], 1)
    ]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def _cut(text: str, at: str) -> tuple[str, str]:
    before, after = text.split(at, 1)
    return before, after
