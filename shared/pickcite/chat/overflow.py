"""How many sources fit the context."""

from bisect import bisect_left
from collections.abc import Sequence

from pickcite.chat.conversation import Conversation, Turn
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.citations.sources import MAX_SOURCES
from pickcite.errors import ContextOverflowError, UnsupportedError
from pickcite.prompts.messages import with_request
from pickcite.tokens import TokenProducer


def count_fitting(
    producer: TokenProducer,
    context_length: int,
    turns: Sequence[Turn],
    sources: Sequence[Source],
    settings: ChatSettings,
) -> int:
    """How many of the first sources leave room for an answer. At least one, if there is one."""
    room = context_length - min(settings.max_tokens, context_length // 4)

    def overflows(count: int) -> bool:
        conversation = Conversation(turns, sources[:count], False, settings)
        messages = with_request(conversation.messages, conversation.citation_request(settings))
        try:
            prompt = producer.produce(messages, chat_template_kwargs=settings.template_arguments)
        except ContextOverflowError:
            return True
        if not prompt.exact:
            raise UnsupportedError("Fitting sources needs real ids, not an estimate.")
        return len(prompt.token_ids) > room

    most = min(len(sources), MAX_SOURCES)
    if not most or not overflows(most):
        return most
    return max(1, bisect_left(range(1, most), True, key=overflows))
