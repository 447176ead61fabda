"""A text that claims are checked against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pickcite.errors import InputError
from pickcite.prompts.limits import check_input


@dataclass(frozen=True)
class Source:
    text: str
    id: str | None = None
    title: str | None = None
    url: str | None = None
    page: str | None = None
    context: str | None = None
    """Shown to the model beside the title, and never cited."""
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The caller's own. The model never sees it."""
    file: str | None = None
    """What the reader and the model see where there is no title."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"A source's text must be a string; got {self.text!r:.100}.")
        check_input([self.text, self.id, self.title, self.context], "A source")
