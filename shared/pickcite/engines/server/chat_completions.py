"""OpenAI's `/v1/chat/completions`, as LM Studio and gateways serve it."""

from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from pickcite.engines.requests import Sampling, Usage, finish_reason
from pickcite.engines.server.engine import small_seed
from pickcite.engines.server.messages import Listing, MessageServer, ReplyPart
from pickcite.engines.server.session import TransientError
from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts.estimates import MessagePrompt

_ALWAYS_SENT = {"max_tokens", "temperature", "top_p"}


class _ChatMessage(BaseModel):
    content: str | None = None
    thought: str | None = Field(
        default=None, validation_alias=AliasChoices("reasoning_content", "reasoning")
    )


class _ChatChoice(BaseModel):
    message: _ChatMessage = Field(
        default=_ChatMessage(), validation_alias=AliasChoices("message", "delta")
    )
    listings: list[Listing] | None = Field(
        default=None, validation_alias=AliasPath("logprobs", "content")
    )
    finish_reason: str | None = None


class _ChatUsage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: int | None = Field(
        default=None, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens")
    )


class _ChatReply(BaseModel):
    choices: list[_ChatChoice]
    usage: _ChatUsage | None = None


class ChatCompletionsServer(MessageServer):
    kind = "an OpenAI-compatible server"
    route = "/v1/chat/completions"
    _takes_arguments = True
    """Whether `chat_template_kwargs` may be sent, as OpenAI refuses what it does not know."""
    _takes_effort = False

    async def _first_reply(self) -> ReplyPart:
        try:
            reply = await self._try()
        except (InputError, UnsupportedError):
            self._takes_arguments = False
            reply = await self._try()
        if reply.thinks:
            self._takes_effort = True
            with suppress(InputError, UnsupportedError):
                return await self._try()
            self._takes_effort = False
        return reply

    def _body(
        self, prompt: MessagePrompt, sampling: Sampling, schema: dict[str, Any] | None
    ) -> dict[str, Any]:
        body = sampling.model_dump(include=_ALWAYS_SENT)
        body |= sampling.model_dump(exclude_defaults=True, exclude={"stop"})
        body |= {"seed": small_seed(sampling), "stream_options": {"include_usage": True}}
        if self._takes_arguments:
            body["chat_template_kwargs"] = prompt.arguments
        else:
            self._check_only_thinking(prompt)
        if self._takes_effort and not prompt.arguments.get("enable_thinking"):
            body["reasoning_effort"] = "none"
        if schema is not None:
            named = {"name": "reply", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        return body

    def _part(self, received: object) -> ReplyPart:
        reply = self._session.parse(_ChatReply, received)
        [choice, *_], counts = reply.choices or [_ChatChoice()], reply.usage or _ChatUsage()
        if choice.finish_reason in ("abort", "error"):
            raise TransientError("The server aborted the request.")
        return ReplyPart(
            choice.message.content,
            choice.message.thought,
            choice.listings or (),
            finish_reason(choice.finish_reason),
            Usage(counts.prompt_tokens, counts.completion_tokens, counts.cached, None),
        )
