"""How many sources fit the context."""

from bisect import bisect_left
from collections.abc import Sequence

from pickcite.chat.conversation import Conversation, Turn, with_request
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.answering import instructions
from pickcite.citations.sources import MAX_SOURCES
from pickcite.engines import Engine
from pickcite.errors import ContextOverflowError


def count_fitting(
    engine: Engine, turns: Sequence[Turn], sources: Sequence[Source], settings: ChatSettings
) -> int:
    """How many of the first sources leave room for an answer. At least one, if there is one."""
    room = engine.context_length - min(settings.max_tokens, engine.context_length // 4)

    def overflows(count: int) -> bool:
        messages = Conversation(turns, sources[:count], cite_results=False).messages
        asked = with_request(messages, instructions(settings))
        try:
            prompt = engine.render(asked, chat_template_kwargs=settings.template_arguments)
        except ContextOverflowError:
            return True
        return len(prompt.token_ids) > room

    most = min(len(sources), MAX_SOURCES)
    if not most or not overflows(most):
        return most
    return max(1, bisect_left(range(1, most), True, key=overflows))
