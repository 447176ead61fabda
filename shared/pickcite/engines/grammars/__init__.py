"""A grammar is written once, from rules and terminals, and spelt in each backend's dialect."""

from pickcite.engines.grammars.gbnf import Gbnf
from pickcite.engines.grammars.rules import Ebnf, Lark, Rules, any_of, literal
from pickcite.errors import UnsupportedError

DIALECTS: dict[str, type[Rules]] = {"xgrammar": Ebnf, "guidance": Lark, "gbnf": Gbnf}

__all__ = ["DIALECTS", "Rules", "any_of", "literal", "rules_for"]


def rules_for(backend: str | None) -> Rules:
    if backend is None:
        raise UnsupportedError("This engine takes only messages, and so no grammar.")
    if backend not in DIALECTS:
        raise UnsupportedError(
            f"The {backend} backend takes no grammars. Use xgrammar (the default) or guidance."
        )
    return DIALECTS[backend]()
