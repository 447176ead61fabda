"""An OpenDocument file's styles, and the numbers of its lists and headings."""

from collections.abc import Sequence

from pickcite.files.archives import Element, below, name_of, value_of
from pickcite.files.documents.blocks import BULLET
from pickcite.files.documents.numerals import numeral


class OpenDocumentStyles:
    def __init__(self, roots: Sequence[Element]) -> None:
        self._styles = {
            (value_of(one, "family"), value_of(one, "name")): one
            for root in roots
            for one in below(root, "style")
        }
        self._lists = {
            value_of(one, "name") if name_of(one) == "list-style" else "": {
                int(value_of(level, "level") or 1) - 1: level for level in one
            }
            for root in roots
            for one in below(root, "list-style", "outline-style")
        }
        self._found: dict[tuple[str, str | None], dict[str, str]] = {}

    def of(self, family: str, name: str | None) -> dict[str, str]:
        """Its properties, over those of its parents."""
        if (family, name) not in self._found:
            self._found[family, name] = {}  # Styles may be each other's parents.
            if (own := self._styles.get((family, name))) is not None:
                self._found[family, name] = self.of(family, value_of(own, "parent-style-name")) | {
                    key.rpartition("}")[2]: value
                    for one in (own, *own)
                    for key, value in one.items()
                }
        return self._found[family, name]

    def count(self, style: str | None, counts: dict[int, int], depth: int, item: Element) -> str:
        """The label of an item or a heading, which is added to `counts`. "" is headings' style."""
        levels = self._lists.get(style, {})
        for at in range(depth):
            counts.setdefault(at, _start(levels.get(at)))
        for at in [at for at in counts if at > depth]:
            del counts[at]
        following = counts.get(depth, _start(levels.get(depth)) - 1) + 1
        counts[depth] = int(value_of(item, "start-value") or following)
        level = levels.get(depth)
        if (own := value_of(level, "num-format")) is None:
            counts.pop(depth)
            return BULLET if style != "" else ""
        first = (
            max(0, depth + 1 - int(value_of(level, "display-levels") or 1)) if own else depth + 1
        )
        numbers = (
            numeral(counts[at], kind, value_of(levels[at], "num-letter-sync") == "true")
            or str(counts[at])
            for at in range(first, depth + 1)
            if (kind := value_of(levels.get(at), "num-format"))
        )
        before, after = (value_of(level, f"num-{side}") or "" for side in ("prefix", "suffix"))
        return f"{before}{'.'.join(numbers)}{after}".strip()


def _start(level: Element) -> int:
    return int(value_of(level, "start-value") or 1)
