"""Pseudo-ids without a tokenizer: each is four bytes of the prompt, so prefixes stay equal."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from pickcite.prompts import Feature, Message, TokenizedPrompt
from pickcite.prompts.estimates import packed
from pickcite.prompts.messages import TemplateArguments, Tools, image_url, parts_of, text_of

IMAGE_TOKENS = 576


@dataclass(frozen=True)
class Estimate:
    image_tokens: int

    async def chat(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> TokenizedPrompt:
        # As in a template, what is the same from turn to turn comes first.
        ids, features = packed(_json(arguments) + _json(tools)), []
        for message in messages:
            text = f"{message['role']}\n"
            for part in parts_of(message):
                if url := image_url(part):
                    ids, text = ids + packed(text), ""
                    digest = hashlib.sha256(url.encode()).digest()
                    features.append(Feature("image", len(ids), self.image_tokens, digest.hex()))
                    ids += [int.from_bytes(digest[:4], "little")] * self.image_tokens
                else:
                    text += text_of(part) + "\n"
            ids += packed(text + _json(message.get("tool_calls")))
        return TokenizedPrompt(ids, features, exact=False)

    async def text(self, text: str, *, whole_prompt: bool) -> TokenizedPrompt:
        return TokenizedPrompt(packed(text), exact=False)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str) if value else ""
