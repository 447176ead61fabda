"""A page's style sheets, as far as they apply on a laptop's screen."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import regex

_WIDTH, _EM = 1280, 16
_BOUND = regex.compile(r"\(\s*(min|max)-width\s*:\s*([\d.]+)(px|r?em)\s*\)")
# turbohtml 1.16 does not know this shorthand. All that matters is that the ground is not blank.
_BACKGROUND = regex.compile(r"(?i)\bbackground\s*:(?!\s*(?:none|transparent|white|#fff(?:fff)?)\b)")
# What a rule may ask beyond an element's own attributes and its parents'.
_BY_POSITION = regex.compile(r"[+~]|:(?!where\(|not\(\[)")
_USED = (
    *("display", "visibility", "opacity", "font-size", "color", "white-space", "vertical-align"),
    *("background-color", "background-image", "list-style-type", "position", "left", "height"),
    *("overflow-y", "padding-bottom"),
)
# A rule with none of these cannot change which words are seen, or how they are numbered.
_MATTERS = regex.compile(
    r"display|visibility|opacity|font|color|background|list-style|vertical-align|white-space"
    r"|position|left|height|overflow|padding-bottom"
)


def apply_sheets(page: Any, linked: Callable[[str], bytes | None]) -> bool:
    """Leave plain rules in its `<style>`, as turbohtml 1.16 follows no link and no `@media`.

    `linked` gives a file beside the page. The result is whether every sheet was there.
    """
    import tinycss2

    is_whole = True
    for element in page.select('style, link[rel="stylesheet" i][href]'):
        if element.tag == "style":
            rules = tinycss2.parse_stylesheet(element.text, True, True)
        elif (content := linked(element.attr("href"))) is not None:
            rules, _ = tinycss2.parse_stylesheet_bytes(content, None, None, True, True)
        else:
            rules, is_whole = [], False
        is_whole &= not any(getattr(one, "lower_at_keyword", "") == "import" for one in rules)
        element.tag = "style"
        element.text = "\n".join(_plain(rules)) if applies(element.attr("media") or "") else ""
    return is_whole


class Cascade:
    """Elements that are alike, below parents that are alike, share one computed style."""

    def __init__(self, page: Any) -> None:
        from turbohtml.cssom import StyleSheet, computed_style

        self._compute, self._apart = computed_style, set[Any]()
        self._found: dict[Any, dict[str, str]] = {}
        self._shared: dict[tuple[object, ...], dict[str, str]] = {}
        rules = (rule for sheet in page.select("style") for rule in StyleSheet(sheet.text).rules)
        for selector in filter(_BY_POSITION.search, {rule.selector_text for rule in rules}):
            with suppress(ValueError):  # The cascade passes over such a rule too.
                self._apart.update(page.select(selector))

    def style_of(self, element: Any) -> dict[str, str]:
        """Ask for its parent's first."""
        if (style := self._found.get(element)) is None:
            above = self._found.get(element.parent)
            is_apart = above is None or element in self._apart
            key = (
                (element,) if is_apart else (id(above), element.tag, str([*element.attrs.items()]))
            )
            if (style := self._shared.get(key)) is None:
                computed = self._compute(element)
                style = self._shared[key] = {name: computed[name] for name in _USED}
            self._found[element] = style
        return style


def applies(queries: str) -> bool:
    """Whether any of these media queries holds."""

    def holds(term: str) -> bool:
        if not (bound := _BOUND.fullmatch(term)):
            return term in ("", "all", "screen", "only screen", "not print")
        width = float(bound[2]) * (1 if bound[3] == "px" else _EM)
        return width <= _WIDTH if bound[1] == "min" else width >= _WIDTH

    return any(
        all(holds(term.strip()) for term in regex.split(r"\band\b", query))
        for query in queries.lower().split(",")
    )


def _plain(rules: list[Any]) -> Iterator[str]:
    import tinycss2

    for rule in rules:
        if rule.type == "qualified-rule":
            if _MATTERS.search(text := rule.serialize()):
                yield _BACKGROUND.sub("background-image:", text)
        elif rule.type == "at-rule" and rule.content:
            is_media = rule.lower_at_keyword == "media"
            if (is_media and applies(tinycss2.serialize(rule.prelude))) or (
                rule.lower_at_keyword in ("layer", "supports")
            ):
                yield from _plain(tinycss2.parse_rule_list(rule.content, True, True))
