"""Models that are trained for a read protocol of their own, which our prompts would misread."""

from collections.abc import Mapping
from typing import Any

from pickcite.errors import UnsupportedError

# vLLM 0.35's list, for engines that cannot import it. A test keeps the two equal.
OWN_PROTOCOL = {
    "ClefFlashForJointSchema",
    "ClefOmniForJointSchema",
    "D3ForSequenceClassification",
    "DiffusionGemmaForBlockDiffusion",
    "Lfm2VlForConditionalGeneration",
    "Qwen3_5ForSlotDecision",
}


def protocol_of(config: Mapping[str, Any]) -> str | None:
    """From a model's config.json."""
    own = OWN_PROTOCOL.intersection(config.get("architectures") or ())
    return min(own) if own else config.get("decision_read_strategy")


def check_protocol(model: str, protocol: str | None) -> None:
    if protocol not in (None, "next_token"):
        raise UnsupportedError(
            f"{model} is trained for a read protocol of its own ({protocol}), and pickcite's "
            "prompts would misread it. Use a general instruction-tuned model."
        )
