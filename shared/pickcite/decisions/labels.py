"""Labels as users give them: a dict, a list, an Enum or a Literal."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from pickcite.decisions.questions import Option, Question
from pickcite.errors import InputError


class Labels:
    """The caller's label values, by the names that the model reads."""

    def __init__(self, labels: Any) -> None:
        described = _described(labels)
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


def name_of(label: object) -> str:
    if isinstance(label, Enum):
        return label.value if isinstance(label.value, str) else label.name
    return str(label)


def _described(labels: Any) -> list[tuple[Any, Any]]:
    if isinstance(labels, Mapping):
        return list(labels.items())
    if get_origin(labels) is Literal:
        labels = get_args(labels)
    is_enum = isinstance(labels, type) and issubclass(labels, Enum)
    if not is_enum and not isinstance(labels, list | tuple | set | frozenset):
        raise InputError(f"labels must be a dict, list, Enum or Literal; got {labels!r:.100}.")
    return [(label, None) for label in labels]
