"""A cache that a failing hub left incomplete."""

import json
import shutil

import pytest

from pickcite import EngineError
from pickcite.prompts.hub_template import hub_renderer
from tests.mock_server import save_tokenizer


@pytest.mark.parametrize("kind", ["PreTrainedTokenizerFast", "GPT2Tokenizer"])
def test_a_tokenizer_that_did_not_arrive_is_blamed_on_the_download(tmp_path, monkeypatch, kind):
    """For the first kind transformers asks for sentencepiece; the second it leaves empty."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, commit = tmp_path / "models--acme--tiny", "a" * 40
    snapshot = repository / "snapshots" / commit
    save_tokenizer(snapshot)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    (snapshot / "config.json").write_text('{"model_type": "gpt2"}' if "GPT" in kind else "{}")
    (snapshot / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind}))
    shutil.move(snapshot / "tokenizer.json", tmp_path)
    with pytest.raises(EngineError, match=r"download of tokenizer\.json of acme/tiny"):
        hub_renderer("acme/tiny", 100)
    shutil.move(tmp_path / "tokenizer.json", snapshot)
    assert hub_renderer("acme/tiny", 100).vocabulary.encode("a")
