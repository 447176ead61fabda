"""Sources that are longer than the context, read part by part.

The model takes notes on each part. The notes only choose passages, and are then thrown away, so
the answer is written from the sources' own words, and is checked against them.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, groupby, pairwise

from tqdm import tqdm

from pickcite import concurrency
from pickcite.chat.events import collect
from pickcite.chat.gates import is_about_the_whole
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.sources import show
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message
from pickcite.prompts.messages import with_request
from pickcite.text.passages import PART_TOKENS, SEARCHED, passages
from pickcite.text.search import Index
from pickcite.verification.corpus import Corpus

_NOTES = (
    "These sources are one part of a longer text. In a few sentences, and in their own words, "
    "say what they hold that this needs."
)
_GAP = "\n…\n"
_NOTE_TOKENS = 160


async def excerpts(
    generation: Generation,
    sources: Mapping[int, Source],
    question: str,
    showing: Callable[[Mapping[int, Source]], list[Message]],
) -> dict[int, Source]:
    """The sources cut down to what the question needs. `showing` gives a prompt that holds some."""
    engine, settings = generation.engine, generation.settings
    spare = engine.context_length // 4
    bare = await generation.render(with_request(showing({}), settings.instructions or _NOTES))
    room = engine.context_length - spare - len(bare.token_ids)
    text = await asyncio.to_thread(_Text, sources, engine.renderer.vocabulary.encode)
    own = ChatSettings(
        max_tokens=min(_NOTE_TOKENS, spare),
        chat_template_kwargs=settings.chat_template_kwargs | {"enable_thinking": False},
        lora=settings.lora,
        priority=settings.priority,
    )

    async def read(part: list[int], advance: Callable[[], object]) -> list[int]:
        messages = await asyncio.to_thread(lambda: showing(text.excerpts(part)))
        stream = Generation(engine, own).text(with_request(messages, _NOTES))
        notes = collect([event async for event in stream])
        generation.usage += notes.end.usage
        advance()
        return await asyncio.to_thread(text.chosen, part, question, notes.answer.text)

    async def fewer(kept: list[int]) -> list[int]:
        parts = await asyncio.to_thread(text.parts, kept, min(room, PART_TOKENS))
        if len(parts) == len(kept) and text.tokens(kept) > room:
            raise ContextOverflowError(
                f"The messages leave {max(0, room)} tokens for sources, too few to read them in "
                "parts. Shorten the messages, or load the model with a larger max_model_len."
            )
        with tqdm(desc="reading", total=len(parts), unit="part", disable=None, leave=False) as bar:
            return sorted(chain(*await concurrency.gather(read(p, bar.update) for p in parts)))

    kept, reach = list(range(len(text.corpus.spans))), 1
    while await asyncio.to_thread(text.tokens, kept) > room:
        kept = await fewer(kept)
    if await is_about_the_whole(generation, question) is False:
        # Every part has had its say, and most of that would only distract from a detail.
        kept = await fewer(kept) if len(kept) > SEARCHED else kept
        kept, reach = [*kept, *await asyncio.to_thread(text.nearest, question)], 2
    return await asyncio.to_thread(lambda: text.excerpts(text.widened(kept, reach, room)))


class _Text:
    """Passages, known by their positions. Each is shown with its headings."""

    def __init__(self, sources: Mapping[int, Source], encode: Callable[[str], list[int]]) -> None:
        self.corpus = Corpus(sources)
        self._length = cache(lambda text: len(encode(text)))

    def excerpts(self, chosen: Sequence[int]) -> dict[int, Source]:
        corpus, found = self.corpus, {}
        for number, group in groupby(sorted(corpus.with_meaning(chosen)), corpus.source_of):
            source, own = corpus.sources[number], list(group)
            pieces = [corpus.texts[own[0]]]
            for last, at in pairwise(own):
                breaks = source.text.count("\n", corpus.spans[last].end, corpus.spans[at].start)
                between = "\n" * min(2, breaks) or " "
                pieces += [between if at == last + 1 else _GAP, corpus.texts[at]]
            found[number] = replace(source, text="".join(pieces))
        return found

    def tokens(self, chosen: Iterable[int]) -> int:
        shown = _Shown(self.corpus, self._length)
        return sum(map(shown.add, chosen))

    def parts(self, chosen: Sequence[int], room: int) -> list[list[int]]:
        parts, shown, used = list[list[int]](), _Shown(self.corpus, self._length), room
        for at in chosen:
            if (used := used + shown.add(at)) > room:
                parts.append([])
                shown = _Shown(self.corpus, self._length)
                used = shown.add(at)
            parts[-1].append(at)
        return parts

    def chosen(self, part: Sequence[int], question: str, notes: str) -> list[int]:
        """The passage nearest to the question, and to each note. At most half, so that it ends."""
        index = Index([self.corpus.texts[at] for at in part])
        queries = [question, *(notes[start:end] for start, end in passages(notes))]
        scores = [index.by_words(query) for query in queries]
        found = dict.fromkeys(part[int(one.argmax())] for one in scores if one.any())
        return [*found][: max(1, len(part) // 2)] or [part[0]]

    def nearest(self, question: str) -> list[int]:
        """What a search of the whole text finds, so that reading never does worse than that."""
        scores = self.corpus.index.by_words(question)
        return [int(at) for at in (-scores).argsort(kind="stable")[:SEARCHED] if scores[at]]

    def widened(self, chosen: Sequence[int], reach: int, room: int) -> list[int]:
        """These, and then their neighbours up to `reach` away, while there is room."""
        corpus, steps = self.corpus, sorted(range(reach, -reach - 1, -1), key=abs)
        wider = [
            at + step
            for step in steps
            for at in chosen
            if at + step in corpus.positions[corpus.source_of(at)]
        ]
        totals = accumulate(map(_Shown(corpus, self._length).add, wider))
        return [at for at, total in zip(wider, totals, strict=True) if total <= room]


class _Shown:
    def __init__(self, corpus: Corpus, length: Callable[[str], int]) -> None:
        self._corpus, self._length = corpus, length
        self._passages, self._sources = set[int](), set[int]()

    def add(self, position: int) -> int:
        """The most tokens that showing this passage too can take."""
        corpus, tokens = self._corpus, 0
        if (number := corpus.source_of(position)) not in self._sources:
            self._sources.add(number)
            tokens = self._length(show({number: replace(corpus.sources[number], text="")}) + _GAP)
        for at in sorted(corpus.with_meaning([position]) - self._passages):
            tokens += self._length(
                ("\n\n" if at - 1 in self._passages else _GAP) + corpus.texts[at]
            )
            self._passages.add(at)
        return tokens
