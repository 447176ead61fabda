"""Models that are trained for a read protocol of their own, which our prompts would misread."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pickcite.engines.winnow import Winnow
from pickcite.errors import UnsupportedError

_ALSO_CHAT = {"DiffusionGemmaForBlockDiffusion", "Lfm2VlForConditionalGeneration"}
_DECISIONS_ONLY = {
    "ClefFlashForJointSchema",
    "ClefOmniForJointSchema",
    "D3ForSequenceClassification",
    "Qwen3_5ForSlotDecision",
}
# vLLM 0.35's list, for engines that cannot import it. A test keeps the two equal.
OWN_PROTOCOL = _ALSO_CHAT | _DECISIONS_ONLY


@dataclass(frozen=True)
class ReadProtocol:
    model: str
    foreign: str | None = None
    """The name of one that only a server reads."""
    winnow: Winnow | None = None

    @classmethod
    def of(cls, model: str, config: Mapping[str, Any]) -> Self:
        """From a model's config.json. A model that could do nothing here is refused."""
        if own := OWN_PROTOCOL.intersection(config.get("architectures") or ()):
            found = cls(model, min(own))
            if own & _DECISIONS_ONLY:
                found.check()
            return found
        named = config.get("decision_read_strategy")
        if named == "winnow":
            return cls(model, winnow=Winnow.of(config))
        return cls(model, None if named == "next_token" else named)

    def check(self) -> None:
        if self.foreign:
            raise UnsupportedError(
                f"{self.model} is trained for a read protocol of its own ({self.foreign}), and "
                f"pickcite's prompts would misread it. Start `vllm serve {self.model}`, and use "
                'pickcite.connect(url, protocol="systemone").'
            )
