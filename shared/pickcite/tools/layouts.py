"""How the model lays its template's format out, read where the layouts part.

Training data is not all in the template's layout. Granite 4.0 writes arguments as an object after
some prompts and as an indented string after others, and goes astray when it is held to the other.
"""

import re
from dataclasses import replace

from pickcite.engines.schemas.spelling import Spelling
from pickcite.tools.draft import CallDraft
from pickcite.tools.formats import CallFormat, Ending

_BEGINNINGS = [
    (Spelling(quoted, indent), text)
    for quoted in (False, True)
    for indent, text in ((None, '{"'), (None, "{}"), (2, "{\n "))
]


async def with_own_spacing(draft: CallDraft, form: CallFormat, link: str) -> tuple[CallFormat, str]:
    """With or without blanks inside its tags. `link` leads from the draft to the tool's name."""
    tight = re.sub(r"^(\s*<[^<>\s]+>)\s+(?=\{)", r"\1", form.opening)
    if tight == form.opening:
        return form, link
    tight_link = link.removesuffix(form.opening.lstrip()) + tight.lstrip()
    if (await draft.weigh([link, tight_link]))[0] >= 0.5:
        return form, link
    return _around(form, tight, re.sub(r"\s+(?=</)", "", form.closing)), tight_link


async def with_own_spelling(draft: CallDraft, form: CallFormat) -> CallFormat:
    """As an object or as a string, on one line or several. The draft ends with the tool's name."""
    weights = await draft.weigh(
        [form.to_arguments + '"' * how.quoted + how.escaped(text) for how, text in _BEGINNINGS]
    )
    found = dict.fromkeys((how for how, _ in _BEGINNINGS), 0.0)
    for (how, _), weight in zip(_BEGINNINGS, weights, strict=True):
        found[how] += weight
    spelling = max(found, key=found.__getitem__)
    quote = '"' * spelling.quoted
    form = _around(form, form.opening, quote + form.closing)
    return replace(form, to_arguments=form.to_arguments + quote, spelling=spelling)


def _around(form: CallFormat, opening: str, closing: str) -> CallFormat:
    last, next_call = form.ending.last.removeprefix(form.closing), form.ending.next_call
    if next_call is not None:
        next_call = closing + next_call.removeprefix(form.closing).replace(form.opening, opening)
    return replace(form, opening=opening, closing=closing, ending=Ending(closing + last, next_call))
