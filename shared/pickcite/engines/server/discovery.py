"""Which model a server runs, and what the caller has said about it."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from pickcite.engines.protocols import ReadProtocol
from pickcite.engines.server.session import NotFoundError, Session
from pickcite.errors import EngineError, InputError
from pickcite.prompts import Renderer
from pickcite.prompts.hub_template import config_of, hub_renderer

PROTOCOLS = ("auto", "completions", "messages", "systemone", "winnow")


@dataclass(frozen=True)
class Wishes:
    """The arguments of `connect` that are about the model."""

    model: str | None
    protocol: str
    tokenizer: str | None
    chat_template: str | None
    max_model_len: int | None
    grammar_backend: str

    def __post_init__(self) -> None:
        if self.grammar_backend not in ("xgrammar", "guidance", "outlines"):
            backend = self.grammar_backend
            raise InputError(f"grammar_backend is xgrammar or guidance; got {backend!r}.")
        if self.protocol not in PROTOCOLS:
            raise InputError(f"protocol is one of {', '.join(PROTOCOLS)}; got {self.protocol!r}.")
        if self.protocol == "systemone":
            self.refuse("A systemone server", "tokenizer", "chat_template", "max_model_len")

    def refuse(self, server: str, *names: str) -> None:
        if given := [f"{name}=" for name in names if getattr(self, name)]:
            raise InputError(f"{server} has its own, so {' and '.join(given)} cannot be used.")

    def context(self, reported: int | None) -> int | None:
        return min(filter(None, (self.max_model_len, reported)), default=None)

    def read_protocol(self, model: str, config: dict[str, Any]) -> ReadProtocol:
        generic = None if config.get("decision_read_strategy") else "next_token"
        named = {"auto": None, "winnow": "winnow"}.get(self.protocol, generic)
        return ReadProtocol.of(model, config, named)


class Card(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None
    """For a LoRA adapter, its base model."""
    context: int | None = Field(
        default=None,
        validation_alias=AliasChoices(
            "max_model_len", "context_length", "max_input_tokens", AliasPath("meta", "n_ctx")
        ),
    )
    meta: dict[str, Any] | None = None
    aliases: list[str] = Field(default_factory=list)

    @property
    def origin(self) -> str:
        return self.root or self.id

    def is_named(self, name: str) -> bool:
        return name in (self.id, self.id.removesuffix(":latest"), *self.aliases)


class _Models(BaseModel):
    data: list[Card] | None


async def find_model(session: Session, model: str | None) -> Card:
    """The model, with all the names that it is served under as its aliases."""
    try:
        cards = session.parse(_Models, await session.json("/v1/models")).data or []
    except NotFoundError as error:
        if not model:
            raise InputError(f"{error}\nIt lists no models. Name one with model=.") from None
        return Card(id=model)
    names = list(dict.fromkeys(card.id for card in cards))
    if not names:
        raise InputError(f"{session.url} serves no model. Load or pull one there first.")
    found = [card for card in cards if (card.is_named(model) if model else not card.parent)]
    if model and not found:
        raise InputError(f"{session.url} does not serve {model!r}. It serves {names}.")
    # One model under several names has one root.
    if len({card.origin for card in found}) != 1:
        raise InputError(f"{session.url} serves {names}. Name one with model=.")
    aliases = [card.id for card in cards if card.origin == found[0].origin]
    return found[0].model_copy(update={"aliases": aliases})


def from_the_hub(
    session: Session, card: Card, wishes: Wishes, tokenizer: str
) -> tuple[Renderer, ReadProtocol]:
    """For a server that loaded `tokenizer`, which may be a folder that only it has."""
    if not (context := wishes.context(card.context)):
        raise InputError(f"{session.url} does not say its context length. Pass max_model_len=.")
    is_theirs = PurePosixPath(tokenizer).is_absolute() and not Path(tokenizer).exists()
    name = wishes.tokenizer or (card.id if is_theirs else tokenizer)
    protocol = wishes.read_protocol(card.origin, config_of(name))
    try:
        return hub_renderer(name, context, wishes.chat_template), protocol
    except EngineError as error:
        raise EngineError(f"{error}\nName the model's tokenizer with tokenizer=.") from None
