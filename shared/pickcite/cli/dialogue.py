"""Questions about documents, one after another: what the model is shown for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pickcite import concurrency
from pickcite.chat import Reply
from pickcite.chat.conversation import Turn
from pickcite.chat.followups import search_query
from pickcite.chat.gates import is_about_the_whole
from pickcite.chat.generation import Generation
from pickcite.chat.overflow import count_fitting
from pickcite.chat.responder import ChatRequest
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.sources import MAX_SOURCES
from pickcite.cli import terminal
from pickcite.engines.loading import EngineSource
from pickcite.files.documents import Document
from pickcite.prompts.limits import MAX_CHARACTERS
from pickcite.text.passages import CHUNK_SIZE
from pickcite.tokens import TokenProducer

if TYPE_CHECKING:
    from pickcite.text.embeddings import Embedder

_REMEMBERED = 4


class Dialogue:
    def __init__(
        self,
        engine: EngineSource,
        settings: ChatSettings,
        documents: Sequence[Document],
        count: int,
        embed: "Embedder | None" = None,
    ) -> None:
        from pickcite.files.documents.search import PassageSearch

        self.engine, self._settings, self._count = engine, settings, count
        self._history: list[Turn] = []
        documents = [document for document in documents if document.text]
        self._size = sum(len(document.text) for document in documents)
        can_be_read = len(documents) <= MAX_SOURCES and self._size <= MAX_CHARACTERS
        self._documents = documents if can_be_read else []
        self._whole = self._everything() if self._size <= count * CHUNK_SIZE else []
        self._search = PassageSearch(documents, embed)

    def request(self, question: str) -> ChatRequest:
        """Short documents are shown whole. Where room is short, the oldest turns go first."""
        turns = [*self._history, Turn("user", question)]
        if self._whole and self._fitting(turns, self._whole) == len(self._whole):
            return ChatRequest(turns, self._settings, self._whole)
        generation = Generation(self.engine.get(), self._settings)
        if len(self._documents) and concurrency.run(is_about_the_whole(generation, question)):
            terminal.note(f"reading all {self._size:,} characters")
            settings = self._settings.overridden(on_overflow="read", uncited_replies="never")
            return ChatRequest(turns, settings, self._everything())
        query = concurrency.run(search_query(self.engine, turns, self._settings))
        sources = self._search.best(query, self._count)
        while (count := self._fitting(turns, sources)) < len(sources) and turns[2:]:
            turns = turns[2:]
        if count < len(sources):
            terminal.note(f"the model's context has room for {count} of {len(sources)} passages")
        terminal.note(f"answering from the best {count} of {len(self._search.passages):,} passages")
        return ChatRequest(turns, self._settings, sources[:count])

    def remember(self, question: str, reply: Reply) -> None:
        """Of the passages that were found, only those that were cited stay in view."""
        end, cited = reply.end, reply.answer.cited_sources
        kept = {n: source for n, source in end.kept.items() if self._whole or n in cited}
        said = Turn("assistant", reply.answer.text, source_numbers=end.source_numbers, kept=kept)
        self._history = [*self._history, Turn("user", question), said][-2 * _REMEMBERED :]

    def _everything(self) -> list[Source]:
        return [document.whole() for document in self._documents]

    def _fitting(self, turns: Sequence[Turn], sources: Sequence[Source]) -> int:
        """Without the earlier turns' sources, which a reply drops when it needs their room."""
        engine, bare = self.engine.get(), [replace(turn, kept={}) for turn in turns]
        producer = TokenProducer(engine=engine)
        return count_fitting(producer, engine.context_length, bare, sources, self._settings)
