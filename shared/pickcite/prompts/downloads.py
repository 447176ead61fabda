"""Naming a failed download as the cause.

transformers 5.25 takes a tokenizer's file that it could not fetch for one that does not exist. It
then asks for sentencepiece, finds no chat template, or builds a tokenizer with no vocabulary.
"""

import os
from typing import Any

from pickcite.errors import EngineError


def check_fetched(name: str, revision: str | None, file: str) -> None:
    """Raise if the hub has neither delivered `file` nor said that the model has none."""
    from huggingface_hub import try_to_load_from_cache

    if not os.path.exists(name) and try_to_load_from_cache(name, file, revision=revision) is None:
        raise EngineError(
            f"The download of {file} of {name} from the Hugging Face hub failed. "
            "Check the connection, and that HF_HUB_OFFLINE is not set, and try again."
        )


def check_cause(error: Exception, name: str, revision: str | None) -> None:
    if "sentencepiece" in str(error).lower():
        check_fetched(name, revision, "tokenizer.json")


def check_vocabulary(tokenizer: Any, name: str, revision: str | None) -> None:
    if set(tokenizer.encode("a", add_special_tokens=False)) <= set(tokenizer.all_special_ids):
        check_fetched(name, revision, "tokenizer.json")
        raise EngineError(f"The tokenizer of {name} has no vocabulary: its files are missing.")
