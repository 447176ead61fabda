"""A prompt's images between our form and vLLM's."""

from collections import defaultdict
from typing import Any

import torch
from vllm.inputs import EngineInput, mm_input
from vllm.multimodal.inputs import PlaceholderRange

from pickcite.errors import InputError
from pickcite.prompts import Feature, TokenizedPrompt
from pickcite.prompts.tokenized import by_offset


def tokenized(processed: Any) -> TokenizedPrompt:
    features = [
        Feature(modality, place.offset, place.length, hash_, _flags(place.is_embed), data)
        for modality, places in processed["mm_placeholders"].items()
        for place, hash_, data in zip(
            places, processed["mm_hashes"][modality], processed["mm_kwargs"][modality], strict=True
        )
    ]
    return TokenizedPrompt(list(processed["prompt_token_ids"]), by_offset(features))


def with_features(prompt: TokenizedPrompt) -> EngineInput:
    data, hashes, places = defaultdict(list), defaultdict(list), defaultdict(list)
    for feature in prompt.features:
        if not 0 <= feature.offset < feature.offset + feature.length <= len(prompt.token_ids):
            raise InputError(f"{feature} lies outside its prompt.")
        flags = None if feature.is_embed is None else torch.tensor(feature.is_embed)
        places[feature.modality].append(PlaceholderRange(feature.offset, feature.length, flags))
        hashes[feature.modality].append(feature.hash)
        data[feature.modality].append(_tensors(feature))
    tensors: Any = dict(data)
    return mm_input(prompt.token_ids, tensors, dict(hashes), dict(places))


def _flags(is_embed: torch.Tensor | None) -> tuple[bool, ...] | None:
    return None if is_embed is None else tuple(is_embed.tolist())


def _tensors(feature: Feature) -> Any:
    if feature.data is None:
        raise InputError(f"{feature} holds no data.")
    if not isinstance(feature.data, str):
        return feature.data
    from vllm.entrypoints.scale_out.token_in_token_out.mm_serde import decode_mm_kwargs_item

    return decode_mm_kwargs_item(feature.data)
