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
    "Gemma4ForSlotDecision",
    "KananaVDecideModel",
    "NemotronForDecision",
    "Qwen3_5ForSlotDecision",
}
# vLLM 0.36's list, for engines that cannot import it. A test keeps it whole.
OWN_PROTOCOL = _ALSO_CHAT | _DECISIONS_ONLY


@dataclass(frozen=True)
class ReadProtocol:
    model: str
    foreign: str | None = None
    """The name of one that only a server reads."""
    winnow: Winnow | None = None

    @classmethod
    def of(cls, model: str, config: Mapping[str, Any], named: str | None = None) -> Self:
        """From a model's config.json, or as the user `named` it.

        A model that could do nothing here is refused.
        """
        if own := OWN_PROTOCOL.intersection(config.get("architectures") or ()):
            found = cls(model, min(own))
            if own & _DECISIONS_ONLY:
                found.check()
            return found
        if config.get("knowline_config") is not None:  # Nothing else tells it from Qwen3.5.
            return cls(model, "KnowLine")
        named = named or config.get("decision_read_strategy")
        if named == "winnow":
            return cls(model, winnow=Winnow.of(config))
        # A GGUF file has no config, and a server's --hf-overrides cannot be seen.
        if not named and "winnow" in model.casefold():
            return cls(model, "winnow")
        return cls(model, None if named == "next_token" else named)

    def check(self) -> None:
        if self.foreign == "winnow":
            raise UnsupportedError(
                f"By its name, {self.model} is trained for Winnow's prompt. Say whether it is: "
                'connect() takes protocol="winnow" or "completions", and load() takes '
                'hf_overrides={"decision_read_strategy": "winnow"} or "next_token".'
            )
        if self.foreign:
            raise UnsupportedError(
                f"{self.model} is trained for a read protocol of its own ({self.foreign}), and "
                f"pickcite's prompts would misread it. Start `vllm serve {self.model}`, and use "
                'pickcite.connect(url, protocol="systemone").'
            )
