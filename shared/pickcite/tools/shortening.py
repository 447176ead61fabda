"""A conversation cut down for a router whose context cannot hold it."""

from collections.abc import Sequence

from pickcite.prompts import Message
from pickcite.prompts.vocabulary import Vocabulary

# For a message's role and delimiters.
_OVERHEAD = 8


def shortened(messages: Sequence[Message], vocabulary: Vocabulary, room: int) -> list[Message]:
    """In about `room` tokens. Earlier turns go first, and then the middles of the longest texts.

    The user's latest request is never cut.
    """

    def size(text: object) -> int:
        # Whatever is this long is over any budget, and tokenizing it would be slow.
        return len(vocabulary.encode(str(text)[: 16 * room])) * max(
            1, len(str(text)) // (16 * room)
        )

    fixed = [_OVERHEAD + size(m.get("tool_calls") or "") for m in messages]
    sizes = [size(message.get("content") or "") for message in messages]
    rules = [i for i, m in enumerate(messages) if m["role"] in ("system", "developer")]
    requests = [i for i, message in enumerate(messages) if message["role"] == "user"] or [0]
    start, used = requests[-1], sum(fixed[i] + sizes[i] for i in rules)
    for index in reversed(range(len(messages))):
        used += 0 if index in rules else fixed[index] + sizes[index]
        if used > room:
            break
        start = min(start, index) if messages[index]["role"] == "user" else start
    kept = sorted({*rules, *range(start, len(messages))})
    left = room - sizes[requests[-1]] - sum(fixed[index] for index in kept)
    others = sorted((i for i in kept if i != requests[-1]), key=sizes.__getitem__)
    found = {index: messages[index] for index in kept}
    for done, index in enumerate(others):
        share, text = max(0, left) // (len(others) - done), messages[index].get("content")
        if sizes[index] > share and isinstance(text, str):
            half = len(text) * share // sizes[index] // 2
            found[index] = {
                **messages[index],
                "content": f"{text[:half]} … {text[len(text) - half :]}",
            }
        left -= min(sizes[index], share)
    return list(found.values())
