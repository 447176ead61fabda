"""Labels as users give them: a dict, a list, an Enum or a Literal."""

from collections.abc import Mapping
from enum import Enum
from itertools import takewhile
from typing import Any, Literal, get_args, get_origin

import regex

from pickcite.decisions.reads.questions import Option, Question
from pickcite.errors import InputError
from pickcite.text.negation import has_negation

NO_MATCH = Option("none_of_these", "The input fits none of the other options.", catch_all=True)

_BETWEEN_ITEMS = regex.compile(r"[,;.](?:\s|\Z)|[，、；。\n]|\b(?:and|or)\b")


class Labels:
    """The caller's label values, by the names that the model reads."""

    def __init__(self, labels: Any) -> None:
        described = [(plain(label), about) for label, about in _described(labels)]
        for label, description in described:
            if not isinstance(label, str | int | Enum):
                raise InputError(f"A label must be a string, an integer or an Enum; got {label!r}.")
            if not isinstance(description, str | None):
                raise InputError(f"The description of {label!r} must be text or None.")
        options = [Option(name_of(label), description) for label, description in described]
        # Sorted, so that nothing which is learnt or read depends on the caller's order.
        self.options = tuple(sorted(options, key=lambda option: option.name))
        Question("choice", "", self.options)
        self.values: dict[str, Any] = {name_of(label): label for label, _ in described}

    @property
    def described(self) -> dict[Any, str | None]:
        about = {option.name: option.description for option in self.options}
        return {value: about[name] for name, value in self.values.items()}

    def name(self, label: object) -> str:
        """That of an example's label."""
        if name_of(label) not in self.values:
            known = ", ".join(self.values)
            raise InputError(f"An example's label, {label!r:.100}, is not one of: {known:.300}.")
        return name_of(label)

    def extended(self, more: Any) -> "Labels":
        """With further labels, or new descriptions for those that it has."""
        described, folded = self.described, {name.casefold(): name for name in self.values}
        for label, about in _described(more):
            if (name := name_of(label)) in self.values:
                described[self.values[name]] = about or described[self.values[name]]
            elif known := folded.get(name.strip().casefold()):
                raise InputError(f"The new label {label!r} looks like a misspelling of {known!r}.")
            else:
                described[label] = about
        return Labels(described)


def label_text(option: Option) -> str:
    """A label in words."""
    words = regex.sub(r"[_-]+|(?<=\p{Ll})(?=\p{Lu})", " ", option.name)
    return f"{words}: {option.description}" if option.description else words


def label_texts(option: Option) -> list[str]:
    """The label in words, then each thing that its description lists, as an input is about one."""
    items = map(
        str.strip, _BETWEEN_ITEMS.split("" if option.catch_all else option.description or "")
    )
    listed = [item for item in dict.fromkeys(items) if item]
    # What follows "but not" is what the label is not for.
    return [label_text(option), *takewhile(lambda item: not has_negation(item), listed)]


def plain(label: Any) -> Any:
    """A NumPy scalar as Python's own."""
    return label.item() if type(label).__module__ == "numpy" and not label.shape else label


def name_of(label: object) -> str:
    if isinstance(label, Enum):
        return label.value if isinstance(label.value, str) else label.name
    return str(label)


def _described(labels: Any) -> list[tuple[Any, Any]]:
    if isinstance(labels, Mapping):
        return list(labels.items())
    if get_origin(labels) is Literal:
        labels = get_args(labels)
    if hasattr(labels, "tolist"):  # An array, or a column of a data frame.
        labels = labels.tolist()
    is_enum = isinstance(labels, type) and issubclass(labels, Enum)
    if not is_enum and not isinstance(labels, list | tuple | set | frozenset):
        raise InputError(f"labels must be a dict, list, Enum or Literal; got {labels!r:.100}.")
    return [(label, None) for label in labels]
