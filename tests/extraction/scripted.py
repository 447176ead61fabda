"""A model whose drafts, quotations and doubts a test sets."""

import json

import regex

from pickcite.engines import Delta, Usage
from tests.citations.scripted import literal
from tests.fakes import FakeEngine, byte_vocabulary


class Scripted(FakeEngine):
    """`draft` is the JSON that it writes, or a function from a part's text to that.

    It quotes `words[value]` for a value that is no copy, and finds a value in the line that starts
    with `line`. What is in `forced` it would not have written without the grammar.
    """

    def __init__(self, draft, words=None, forced=(), line=None, **options):
        super().__init__(self._weigh, **options)
        self.draft = draft if callable(draft) else lambda text: draft
        self.words, self.forced, self.line, self.parts = words or {}, forced, line, []

    def _weigh(self, prompt, reply):
        if "Fill in the fields" in prompt:
            begun = reply.rpartition(": ")[2].lstrip('["')
            return 0.01 if begun and any(one.startswith(begun) for one in self.forced) else 999
        if "Find the line" in prompt:
            begun = reply.partition('"line": "')[2]
            return 999 if self.line and self.line.startswith(begun[: len(self.line)]) else 1
        return 1 if "Which field is" in prompt else literal(prompt, reply)

    async def _generate(self, prompt, sampling, constraint, scheduling):
        asked = byte_vocabulary().decode(prompt.token_ids)
        self.prompts.append(asked)
        if found := regex.search(r'"value": "?([^"]*)"?, "words_in_text":\Z', asked):
            reply = f" {json.dumps(self.words.get(found[1], ''))}}}"
        else:
            text = asked.partition("Text:\n")[2].rpartition("\n\nFill in")[0]
            self.parts.append(text)
            reply = self.draft(text)
            if not isinstance(reply, str):
                own = {k: v for k, v in reply.items() if f'\\"{k}\\": ' in constraint}
                reply = json.dumps(own, ensure_ascii=False)
        for piece in reply[: sampling.max_tokens]:
            yield Delta(piece)
        yield Delta("", (), "length" if len(reply) > sampling.max_tokens else "stop", Usage(1, 1))


def fields(**kinds):
    """A JSON schema whose fields may all be null."""
    own = {k: v if isinstance(v, dict) else {"type": [v, "null"]} for k, v in kinds.items()}
    return {"type": "object", "properties": own, "required": [*own]}
