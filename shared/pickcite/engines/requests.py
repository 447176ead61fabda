"""What is asked of an engine, and what it answers."""

import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt

FinishReason: TypeAlias = Literal["stop", "stop_string", "length"]


class SamplingOptions(BaseModel):
    """How tokens are drawn, as in vLLM. The model's own generation config is never applied."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max_tokens: int = Field(default=512, ge=1)
    temperature: float = Field(default=0.0, ge=0, le=2)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=-1)
    min_p: float = Field(default=0.0, ge=0, le=1)
    presence_penalty: float = Field(default=0.0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0.0, ge=-2, le=2)
    repetition_penalty: float = Field(default=1.0, gt=0)
    logit_bias: dict[int, float] = Field(default_factory=dict, max_length=1024)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    stop: list[Annotated[str, Field(min_length=1)]] | None = None


class Sampling(SamplingOptions):
    model_config = ConfigDict(frozen=True)

    def __init__(self, **options: Any) -> None:
        with naming_bad_options(Sampling):
            super().__init__(**options)

    def settled(self, room: int) -> "Sampling":
        """With no more tokens than there is room for, and with a seed, so that it can be re-run."""
        seed = secrets.randbits(63) if self.seed in (None, -1) else self.seed
        return self.model_copy(update={"max_tokens": min(self.max_tokens, room), "seed": seed})


@contextmanager
def naming_bad_options(model: type[BaseModel]) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = " ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
        known = ", ".join(model.model_fields)
        raise InputError(f"Bad option. {faults} The options are {known}.") from None


Constraint: TypeAlias = str | dict[str, Any] | None
"""A grammar in the engine's dialect, or a JSON schema."""


@dataclass(frozen=True)
class Scheduling:
    lora: str | None = None
    """The folder or hub name of a LoRA adapter. The engine needs `enable_lora=True`."""
    priority: int = 0
    """Lower runs first."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int | None = 0
    """None, like `cache_write_tokens`, where a server does not report it."""
    cache_write_tokens: int | None = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            _known_sum(self.cached_tokens, other.cached_tokens),
            _known_sum(self.cache_write_tokens, other.cache_write_tokens),
        )


def _known_sum(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


@dataclass(frozen=True)
class Read:
    """Asks for the log-probabilities of `labels` as the token after `prompt` and `reply`."""

    prompt: TokenizedPrompt
    labels: tuple[int, ...]
    reply: tuple[int, ...] = ()
    negligible: float = math.inf
    """A label that is this far below the likeliest label may be given as an upper bound."""
    is_constant: bool = False
    """Whether it holds no input, and so is asked again in each process. Its result may be kept."""
    lasting: int = 0
    """How many of the prompt's first tokens are pickcite's own, whose state may be kept."""

    def label_groups(self, size: int) -> list[list[int]]:
        """Its distinct labels, in groups that one request can ask for."""
        labels = list(dict.fromkeys(self.labels))
        return [labels[start : start + size] for start in range(0, len(labels), size)]


@dataclass(frozen=True)
class Reading:
    logprobs: tuple[float, ...]
    """Over the whole vocabulary, in the order of the read's labels."""
    top_token: int
    usage: Usage


@dataclass(frozen=True)
class Position:
    """A token that a model wrote, and the likeliest in its place. Tokens are their bytes."""

    token: bytes
    logprobs: Mapping[bytes, float]


@dataclass(frozen=True)
class Glimpse:
    """A short reply, from a server that shows only each position's top log-probabilities."""

    text: str
    positions: Sequence[Position]
    usage: Usage


@dataclass(frozen=True)
class Delta:
    """A piece of generated text. The last of a stream has the finish reason and the usage."""

    text: str
    token_ids: tuple[int, ...] = ()
    finish_reason: FinishReason | None = None
    usage: Usage = Usage()
    thought: str = ""
    """Only from an engine that takes messages. On any other, a thought is a request of its own."""


def finish_reason(reported: str | None, stop_reason: object = None) -> FinishReason | None:
    """From the two fields in which vLLM says why it stopped."""
    if reported == "stop":
        return "stop_string" if isinstance(stop_reason, str) else "stop"
    return "length" if reported else None
