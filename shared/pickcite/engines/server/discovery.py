"""Which model a server runs, and whether our tokenizer is its tokenizer."""

import warnings
from pathlib import Path, PurePosixPath

from pickcite.engines.server import wire
from pickcite.engines.server.session import Session
from pickcite.errors import InputError, PickciteError
from pickcite.prompts import Renderer

_PROBE = "Probe 1234: naïve café, 渡轮, def f(x): return x"


async def find_model(session: Session, model: str | None) -> tuple[wire.Card, set[str]]:
    """The model, and all the names that it is served under."""
    cards = wire.parse(wire.Models, await session.json("/v1/models")).data
    names = list(dict.fromkeys(card.id for card in cards))
    found = [card for card in cards if (card.id == model if model else not card.parent)]
    if model and not found:
        raise InputError(f"{session.url} does not serve {model!r}. It serves {names}.")
    # One model under several names has one root.
    if len({card.root or card.id for card in found}) != 1:
        raise InputError(f"{session.url} serves {names}. Name one with model=.")
    return found[0], {c.id for c in cards if (c.root or c.id) == (found[0].root or found[0].id)}


def tokenizer_name(card: wire.Card) -> str:
    """Where the server loaded the model from, unless that is a folder that only it has."""
    root = card.root or card.id
    return card.id if PurePosixPath(root).is_absolute() and not Path(root).exists() else root


async def check_tokenizer(session: Session, model: str, renderer: Renderer) -> None:
    messages = [{"role": "user", "content": _PROBE}]
    try:
        theirs = (await session.json("/tokenize", {"model": model, "messages": messages}))["tokens"]
    except (PickciteError, LookupError, TypeError):
        return  # A router or gateway need not pass this route on.
    if _PROBE not in renderer.vocabulary.decode(theirs):
        raise InputError(
            f"This is not the tokenizer of the model at {session.url}. Name it with tokenizer=."
        )
    if theirs != renderer.render(messages).token_ids:
        warnings.warn(
            f"{session.url} has another chat template or date than this process, which renders "
            "the prompts. To use the server's template, pass it as chat_template=.",
            stacklevel=1,
        )
