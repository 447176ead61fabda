"""The settings of a chat model, declared once for every framework."""

from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from pickcite.citations import CitationOptions
from pickcite.decisions import Reader
from pickcite.engines import Sampling, Scheduling
from pickcite.engines.requests import SamplingOptions, naming_bad_options
from pickcite.errors import InputError, UnsupportedError
from pickcite.verification import EngineVerifier, Verifier


class ChatSettings(SamplingOptions, CitationOptions):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    max_tokens: int = Field(default=1024, ge=1)
    on_overflow: Literal["error", "read"] = "error"
    """For sources that leave the answer no room: refuse them, or read them part by part."""
    verifier: SkipJsonSchema[Verifier | None] = Field(default=None, exclude=True)
    """What judges each claim. None is `EngineVerifier` with this engine."""
    embeddings: Any = Field(default=None, exclude=True)
    """An embedding model, with which that default verifier finds evidence by its meaning too."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """For the chat template. Thinking is off unless `enable_thinking` is true here."""
    max_thinking_tokens: int = Field(default=1024, ge=1)
    """A thought is closed after this many tokens. They do not count towards `max_tokens`."""
    max_tool_calls: int = Field(default=8, ge=1)
    """After this many calls since the user last spoke, the model answers, under any choice."""
    none_above: float | None = Field(default=None, ge=0, le=1)
    """No task is begun if the probability of no call is above this. Unset, the model decides."""
    lora: str | None = None
    """The folder or hub name of a LoRA adapter. The engine needs `enable_lora=True`."""
    priority: int = 0
    """Lower runs first."""

    @property
    def template_arguments(self) -> dict[str, Any]:
        return {"enable_thinking": False} | self.chat_template_kwargs

    def overridden(self, **changes: Any) -> "ChatSettings":
        """These settings, changed for one call. An unknown name is an error."""
        current = {name: getattr(self, name) for name in ChatSettings.model_fields}
        with naming_bad_options(ChatSettings):
            return ChatSettings(**current | changes)


def sampling_of(settings: ChatSettings, **changes: Any) -> Sampling:
    return Sampling(**settings.model_dump(include=set(Sampling.model_fields)) | changes)


def scheduling_of(settings: ChatSettings) -> Scheduling:
    return Scheduling(settings.lora, settings.priority)


def verifier_of(settings: ChatSettings, reader: Reader | None) -> Verifier:
    if settings.verifier is None:
        assert reader is not None
        if not reader.engine.judge:
            raise UnsupportedError(
                f"{reader.engine.model} shows no probabilities with which to check a claim. Pass "
                "verifier=EntailmentVerifier(), or EngineVerifier of another engine."
            )
        return EngineVerifier(reader, embeddings=settings.embeddings)
    if settings.embeddings is not None:
        raise InputError("With a verifier= of your own, give the embeddings to that verifier.")
    return settings.verifier
