"""Reads one part: a draft under the grammar, and then each value's place and its reads.

The grammar lets a string be nothing but a copy, so a model that would have invented one copies the
wrong words. Two reads tell those apart: which field the words are, and how likely the model was to
write them unforced.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from pickcite import concurrency
from pickcite.decisions import Reader
from pickcite.engines import Usage
from pickcite.engines.schemas import json_grammar
from pickcite.engines.schemas.grammar import COPIED
from pickcite.errors import ContextOverflowError, broken_grammar
from pickcite.extraction import drafts, normalising
from pickcite.extraction.asking import Request
from pickcite.extraction.drafts import Slot, dumped
from pickcite.extraction.guesses import Guess
from pickcite.extraction.parts import Part, around, passage_of
from pickcite.extraction.schema import Path, Shape
from pickcite.text.passages import PART_TOKENS
from pickcite.text.terms import flowed
from pickcite.verification import Span

_DRAFT = (
    "Fill in the fields from the text, as JSON. Copy each value word for word. Write null for a "
    "field that the text does not state."
)
_FREE = (
    "Fill in the fields from what the text means, as JSON, briefly and in your own words. Write "
    "null for a field on which the text is silent."
)
_FIELD = 'Answer with the name of a field, or "{none}". Which field is {words}?'
_WORDS = (
    'Find the words of the text from which a value was taken. Reply as {"field": ..., "value": '
    '..., "words_in_text": ...}.'
)
_LINE = (
    'Find the line of the text from which a value was taken. Reply as {"field": ..., "value": '
    '..., "line": ...}.'
)
_WORDS_TOKENS = 100


@dataclass
class _Located:
    slot: Slot
    value: Any
    """As JSON. None if it is not what its words say."""
    places: list[Span] = field(default_factory=list)
    """Wherever its words stand."""
    place: Span | None = None


class PartReader:
    def __init__(self, reader: Reader, root: Shape, listing: str, part: Part) -> None:
        self._reader, self._root, self._part = reader, root, part
        self._start = f"{listing}\n\nText:\n{part.text}\n\n"
        self._requests: dict[str, Request] = {}
        self._names = list(dict.fromkeys(shape.name for shape in root.walk() if shape.is_leaf))
        self._choices = [*dict.fromkeys(one.name for one in root.walk() if one.kind == "choice")]
        self._none = "none"
        while self._none in self._names:
            self._none += "_"

    @property
    def usage(self) -> Usage:
        return sum((request.usage for request in self._requests.values()), Usage())

    def tokens(self) -> int:
        return len(self._request(_DRAFT).prompt.token_ids)

    async def draft(self, portion: Shape) -> dict[str, Any]:
        schema, text = drafts.json_schema(portion), ""
        schema = schema if portion.keys == self._root.keys else drafts.open_ended(schema)
        grammar = await asyncio.to_thread(self._grammar, schema)
        async with aclosing(self._drafting(portion).write("", grammar, 2 * PART_TOKENS)) as stream:
            async for delta in stream:
                text += delta.text
                if delta.finish_reason == "length":
                    raise ContextOverflowError(
                        f"The values of {', '.join(portion.keys)} leave the context, even for one "
                        "sentence. Take a larger model, or load it with a larger max_model_len."
                    )
                if "," in delta.text and (stopped := self._before_a_loop(portion, text)):
                    return stopped
        return self._without_repeats(portion, self._loaded(text))  # type: ignore[no-any-return]

    async def guesses(self, portion: Shape, draft: dict[str, Any]) -> dict[Path, Guess]:
        slots = await asyncio.to_thread(lambda: [*drafts.slots(portion, draft)])
        located = await concurrency.gather(map(self._located, slots))
        placed = [one for one in located if one.places]
        await concurrency.gather(self._place(one) for one in placed if not one.slot.item)
        await asyncio.to_thread(self._place_items, [one for one in placed if one.slot.item])
        request = self._drafting(portion)
        found = await concurrency.gather(self._guess(one, request) for one in located)
        return {slot.path: guess for slot, guess in zip(slots, found, strict=True)}

    def _drafting(self, portion: Shape) -> Request:
        return self._request(_FREE if drafts.is_free(portion) else _DRAFT)

    def _request(self, request: str) -> Request:
        if request not in self._requests:
            # Of two threads, the first wins, so that no usage is lost.
            self._requests.setdefault(request, Request.of(self._reader, self._start + request))
        return self._requests[request]

    def _grammar(self, schema: dict[str, Any], **around: Any) -> str:
        backend = self._reader.engine.grammar_backend
        return json_grammar(schema, backend, copies=self._part.copies, **around)

    def _loaded(self, text: str) -> Any:
        try:
            return drafts.loaded(text)
        except ValueError:
            engine = self._reader.engine
            raise broken_grammar(engine.address or engine.model, text) from None

    def _before_a_loop(self, portion: Shape, text: str) -> dict[str, Any] | None:
        """The list so far, once it has more than the text can hold."""
        [(key, shape), *_] = portion.keys.items()
        if not shape.item:
            return None
        try:
            items = from_json(text, allow_partial=True).get(key, [])[:-1]
        except (ValueError, AttributeError):
            return None
        if not items or not self._is_a_loop(shape.item, items):
            return None
        return {key: self._without_repeats(shape, drafts.as_draft(shape, items))}

    def _is_a_loop(self, item: Shape, items: list[Any]) -> bool:
        """An item has come twice too often, or there are more copies than words to copy."""
        if (count := items.count(items[-1])) >= 3:
            return count > self._room_for(item, drafts.as_draft(item, items[-1])) + 1
        has_a_copy = any(one.kind == "text" for one in item.walk())
        return has_a_copy and len(items) > sum(map(len, self._part.copies))

    def _without_repeats(self, shape: Shape, value: Any) -> Any:
        if shape.kind == "object":
            return {key: self._without_repeats(one, value[key]) for key, one in shape.keys.items()}
        if not shape.item:
            return value
        kept, seen = [], Counter[str]()
        for item in value:
            seen[repr(item)] += 1
            if seen[repr(item)] == 1 or seen[repr(item)] <= self._room_for(shape.item, item):
                kept.append(self._without_repeats(shape.item, item))
        return kept

    def _room_for(self, shape: Shape, item: Any) -> int:
        """How many items like this one the text can hold."""
        counts = (len(self._as_written(slot).places) for slot in drafts.slots(shape, item))
        return min(filter(None, counts), default=1)

    def _as_written(self, slot: Slot) -> _Located:
        """A string, a number or a date, where it stands just so."""
        shape, part = slot.shape, self._part
        if slot.value is not None and shape.kind == "text":
            words = str(slot.value)
            return _Located(slot, " ".join(words.split()) or None, part.find(words))
        if slot.value is not None and shape.kind == "number":
            number = normalising.number_of(shape, slot.value)
            if number is None:
                return _Located(slot, None)
            # A minus that the model left out is kept. One that it added may stand for "a loss of".
            is_lost = not part.find_number(number) and part.find_number(-number) and number > 0
            places = part.find_number(number) or part.find_number(-number)
            number = -number if is_lost else number
            return _Located(slot, normalising.as_json(shape, number), places)
        if slot.value is not None and shape.format == "date":
            return _Located(slot, slot.value, part.find_date(slot.value))
        if shape.kind == "choice" and slot.value is not None:
            same = (one for one in shape.options if dumped(one) == dumped(slot.value))
            return _Located(slot, next(same, None))
        return _Located(slot, slot.value)

    async def _located(self, slot: Slot) -> _Located:
        found, shape, text = self._as_written(slot), slot.shape, self._part.text
        if found.places or found.value is None or shape.kind in ("text", "free"):
            return found
        words = await self._words(slot)
        if shape.kind == "number":
            number = normalising.number_of(shape, slot.value)
            is_said = number is not None and normalising.says_number(words, number, text)
        else:
            is_said = shape.kind == "choice" or normalising.says_time(
                words, shape, slot.value, text
            )
        return _Located(slot, found.value if is_said else None, self._part.find(words))

    async def _words(self, slot: Slot) -> str:
        """Those that the model says that it took a value from."""
        opening = f'{self._about(slot)}, "words_in_text":'
        stream = self._request(_WORDS).write(opening, self._words_grammar, _WORDS_TOKENS)
        async with aclosing(stream):
            text = "".join([delta.text async for delta in stream])
        try:
            return str(from_json(text.removesuffix("}"), allow_partial="trailing-strings"))
        except ValueError:
            return ""

    @cached_property
    def _words_grammar(self) -> str:
        return self._grammar({"type": "string", "format": COPIED}, before=" ", after=["}"])

    def _about(self, slot: Slot) -> str:
        """The start of a reply about a value. One in a list is known by its item so far."""
        earlier = slot.opening.rpartition("{")[2].rpartition(",")[0] if slot.item else ""
        item = f' "of": {{{earlier}}},' if earlier.startswith('"') and "[" not in earlier else ""
        return f'{{"field": {dumped(slot.shape.name)},{item} "value": {dumped(slot.value)}'

    def _line(self, span: Span) -> str:
        corpus = self._part.corpus
        return flowed(corpus.text(around(corpus, span)))

    async def _place(self, located: _Located) -> None:
        lines = {self._line(span): span for span in reversed(located.places)}
        labels, at = [f" {dumped(line)}}}" for line in lines], 0
        if len(lines) > 1:
            at = await self._request(_LINE).choice(f'{self._about(located.slot)}, "line":', labels)
        located.place = [*lines.values()][at]

    def _place_items(self, located: Sequence[_Located]) -> None:
        """The values of one item stand together, and no two items in the same place."""
        taken: dict[Path, set[Span]] = {}
        by_item = sorted(located, key=lambda one: [str(step).zfill(9) for step in one.slot.item])
        for item, group in groupby(by_item, lambda one: one.slot.item):
            own, used = list(group), taken.setdefault(item[:-1], set())
            free = ([span for span in one.places if span not in used] for one in own)
            anchors = min(filter(None, free), key=len, default=own[0].places)
            _, places = min(self._nearest(own, anchor, used) for anchor in anchors)
            for one, place in zip(own, places, strict=True):
                one.place = place
            used.update(places)

    def _nearest(
        self, located: Sequence[_Located], anchor: Span, used: set[Span]
    ) -> tuple[int, list[Span]]:
        """Each value's place beside the anchor, and by how far they miss its row in all."""
        corpus, chosen = self._part.corpus, list[Span]()
        passage, row = passage_of(corpus, anchor), around(corpus, anchor)

        def away(span: Span) -> int:
            return abs(passage_of(corpus, span) - passage) + (around(corpus, span) != row)

        def rank(span: Span) -> tuple[int, bool, bool, int]:
            is_shared = any(span.start < one.end and one.start < span.end for one in chosen)
            return away(span), is_shared, span in used, abs(span.start - anchor.start)

        for one in located:
            chosen.append(min(one.places, key=rank))
        return sum(map(away, chosen)), chosen

    async def _guess(self, located: _Located, draft: Request) -> Guess:
        slot, value, place = located.slot, located.value, located.place
        spans = (place,) if place else ()
        if slot.shape.kind == "free" and value and value.strip():
            return Guess("written", value.strip())
        if slot.shape.kind == "choice" and value is not None:
            options = [*dict.fromkeys(map(slot.written, [value, *slot.shape.options, None]))]
            # The comma tells a number from a longer one that starts with it.
            labels = [option + "," * option[-1].isdigit() for option in options]
            # It is no surer than that its words are about this choice. They may well be the value
            # of a copied field too, as "27 euros" is both a currency's and a total's.
            about = [self._field(located, span, self._choices) for span in spans]
            odds = await concurrency.gather([draft.share(slot.opening, labels, 0), *about])
            return Guess("picked", value, (min(odds),), spans)
        if place is None:
            null = await draft.likelihood(slot.opening, slot.written(None))
            return Guess("absent", None, (null,))
        if slot.shape.format == "decimal" and value is not None:
            value = f"{self._part.with_its_zeros(Decimal(value), place):f}"
        written = slot.written(slot.value)
        bare = written.removesuffix('"')
        unforced = draft.likelihood(slot.opening, bare, then=f"{written[len(bare) :]},")
        reads = self._field(located, place, self._names), unforced
        return Guess("cited", value, (*await concurrency.gather(reads),), spans)

    async def _field(self, located: _Located, place: Span, names: Sequence[str]) -> float:
        """The log-odds that the words are this field, and not another of the names or none."""
        words = dumped(flowed(self._part.corpus.text(place)))
        words += f" in {dumped(self._line(place))}" * (len(located.places) > 1)
        labels = [dumped(name)[1:] for name in (*names, self._none)]
        # Words that open the reply instead are taken for the first of a series, and so for the
        # first field.
        request = await asyncio.to_thread(
            self._request, _FIELD.format(none=self._none, words=words)
        )
        return await request.share('Field: "', labels, names.index(located.slot.shape.name))
