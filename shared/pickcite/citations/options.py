"""How an answer is cited."""

from typing import Literal, TypeAlias

import regex
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from pickcite.verification.calibration import ENOUGH

Policy: TypeAlias = Literal["required", "quotes_only", "auto"]
MarkerStyle: TypeAlias = Literal["bracket", "paren", "curly", "caret"]

UNVERIFIED = "[unverified]"


class CitationOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    policy: Policy | None = None
    """What must carry a marker: every sentence, every quotation, or what the model chooses.

    None is `required` where there are sources. Naming a policy makes tools' results sources too.
    """
    marker_style: MarkerStyle = "bracket"
    """`[1]`, `(1)`, `{1}` or `^1`."""
    max_sentence_tokens: int | None = Field(default=None, ge=4, le=4096)
    """After this many tokens without one, the model must write a marker."""
    check_support: bool = True
    """Read whether each claim is supported, and correct markers that name the wrong source."""
    min_support: float = Field(default=ENOUGH, ge=0, le=1)
    """A claim with less support than this is unsupported."""
    unsupported: Literal["flag", "drop", "rewrite"] = "flag"
    """Keep an unsupported sentence with the mark, leave it out, or have it written again."""
    unsupported_mark: str = UNVERIFIED
    """What an unsupported claim gets in place of a marker."""
    abstain_below: float = Field(default=0.5, ge=0, lt=1)
    """Abstain where it is less likely than this that the sources answer. 0 skips that read."""

    instructions: str | None = None
    """What the model is asked to do with the sources, in place of our own request."""
    uncited_replies: Literal["never", "small_talk", "any"] = "small_talk"
    """What is answered without the sources: thanks, greetings and requests to reword a reply;
    with `any`, also the questions that the sources do not answer."""
    keep_sources: bool = False
    """Store the sources with the reply, and go on showing them in later turns."""
    abstention: str = Field(default="The sources do not answer this.", min_length=1)
    """What is said when the sources do not answer."""

    @field_validator("unsupported_mark")
    @classmethod
    def _stands_out(cls, mark: str) -> str:
        """It is taken out of a history and of an answer that is checked again."""
        if regex.search(r"\A(?:[\w ]+|[!-~]|\W*\d+\W*)\Z|\A\s|\s\Z|[\r\n|`]", mark):
            raise ValueError(
                f"it must not pass for a word, a marker or Markdown. Take one like {UNVERIFIED}"
            )
        return mark

    @field_validator("unsupported")
    @classmethod
    def _acts_on_a_check(cls, how: str, given: ValidationInfo) -> str:
        if how != "flag" and given.data.get("check_support") is False:
            raise ValueError(f'"{how}" needs check_support, which finds what is unsupported')
        return how

    @property
    def cites_every_sentence(self) -> bool:
        return self.policy in (None, "required")
