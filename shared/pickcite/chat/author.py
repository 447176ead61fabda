"""The writing model's part in citing. Each request goes on from its prompt, which is cached."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from pickcite.chat.events import End
from pickcite.chat.generation import Generation
from pickcite.chat.settings import scheduling_of
from pickcite.citations import Source
from pickcite.citations.pieces import Piece, Splitter
from pickcite.citations.sources import show
from pickcite.decisions.reads.reader import likeliest
from pickcite.engines import Usage
from pickcite.errors import ContextOverflowError
from pickcite.prompts import Message

# Right after a sentence a model writes [1], as for a first footnote, whichever source it used.
_WHERE = ". This is stated in source"
_AGAIN = (
    "The sources say:\n\n{evidence}\n\nThey do not bear out all of this sentence: {sentence}\n\n"
    "Write it again, close to their words and with nothing that they do not say. Reply with only "
    "the new sentence."
)


@dataclass
class EngineAuthor:
    generation: Generation
    sources: Mapping[int, Source]
    messages: Sequence[Message]
    """What the answer follows. Empty where the caller gave its prompt as tokens."""
    usage: Usage = Usage()

    async def source_after(self, written: str) -> int | None:
        engine, prompt = self.generation.engine, self.generation.before_answer
        if not engine.takes_ids:
            return None
        assert prompt is not None
        vocabulary = engine.renderer.vocabulary
        markers = [vocabulary.encode_on(f" [{number}]") for number in self.sources]
        ids = vocabulary.encode_on(vocabulary.hide(written.rstrip()) + _WHERE)
        # An answer that fills the context gives up its beginning, to make room for the marker.
        room = engine.context_length - len(prompt.token_ids) - max(map(len, markers))
        prompt = prompt.extended(ids[max(0, len(ids) - room) :])
        at, usage = await likeliest(
            engine, prompt, markers, scheduling_of(self.generation.settings)
        )
        self.usage += usage
        return [*self.sources][at]

    async def rewrite(
        self, written: str, piece: Piece, evidence: Mapping[int, Source]
    ) -> Piece | None:
        settings = self.generation.settings
        template = settings.chat_template_kwargs | {"enable_thinking": False}
        own = replace(
            self.generation,
            settings=settings.overridden(chat_template_kwargs=template),
            usage=Usage(),
        )
        said = {"role": "assistant", "content": (written + piece.lead + piece.text).strip()}
        request = _AGAIN.format(evidence=show(evidence), sentence=piece.text)
        history = [*self.messages, said] if self.messages else []
        try:
            text = await _first(own, [*history, {"role": "user", "content": request}], piece)
        except ContextOverflowError:
            return None
        self.usage += own.usage
        return replace(piece, text=text) if text else None


async def _first(generation: Generation, messages: Sequence[Message], like: Piece) -> str:
    """The reply's first whole piece of that kind, and so not a "Here it is:"."""

    def is_alike(piece: Piece) -> bool:
        if like.kind == "row":  # Without its table, a row is known by its cells alone.
            return piece.text.count("|") == like.text.count("|")
        return piece.kind == like.kind

    splitter = Splitter()
    async with aclosing(generation.text(messages)) as stream:
        async for event in stream:
            found = splitter.feed(event) if isinstance(event, str) else []
            if isinstance(event, End) and event.finish_reason == "stop":
                found = splitter.close()
            for piece in filter(is_alike, found):
                return piece.text
    return ""
