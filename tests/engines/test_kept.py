"""What a second process finds on disk."""

import os
from types import SimpleNamespace

import pytest

import pickcite
from pickcite import concurrency
from pickcite.decisions import Reader
from pickcite.decisions.reads.yes_no import YesNo
from pickcite.engines.checkpoints import outputs_key
from pickcite.saving import keep
from tests.models import TINY, user

ANIMAL = YesNo(
    "Is it an animal? Answer Yes or No.",
    plain_yes=["a dog"],
    plain_no=["a stone"],
    examples=[("a horse", True), ("a table", False)] * 4,
)


@pytest.mark.model
def test_a_second_start_computes_only_the_input_and_gives_the_same_answer(monkeypatch, tmp_path):
    monkeypatch.setenv("PICKCITE_CACHE", str(tmp_path))

    def start():
        with pickcite.load(TINY, dtype="float32", kv_cache_memory_bytes=2**26) as engine:
            made, read = [], engine._read_anew
            monkeypatch.setattr(engine, "_read_anew", lambda *x: made.extend(x[0]) or read(*x))
            odds, usage = concurrency.run(ANIMAL.log_odds(Reader(engine), "a secret cat"))
            count, files = len(made), set(tmp_path.rglob("*"))
            concurrency.run(ANIMAL.log_odds(Reader(engine, history=user("My PIN is 4711.")), "it"))
            assert set(tmp_path.rglob("*")) == files
            return odds, usage.input_tokens - usage.cached_tokens, count

    first, second = start(), start()
    assert second[0] == pytest.approx(first[0], abs=1e-3)
    assert (first[1] > 100, second[1] < 15) == (True, True)
    assert (first[2], second[2]) == (3, 1)


def test_what_was_kept_is_not_used_for_other_weights_or_another_precision(tmp_path):
    def key(quantization=None):
        model = SimpleNamespace(
            **dict.fromkeys(("model_weights", "dtype", "hf_overrides", "max_model_len")),
            **dict.fromkeys(("logprobs_mode", "logits_processors")),
            **{"model": str(tmp_path), "quantization": quantization},
        )
        rest = SimpleNamespace(load_format="auto", device_type="cpu", cache_dtype="auto")
        parts = dict.fromkeys(("load_config", "device_config", "cache_config"), rest)
        return outputs_key(SimpleNamespace(model_config=model, **parts))

    (tmp_path / "config.json").write_text("{}")
    assert key() is None
    (tmp_path / "model.safetensors").write_text("first")
    before = key()
    assert before == key() != key("int8")
    os.utime(tmp_path / "model.safetensors", (1, 1))
    assert key() != before


def test_a_full_cache_folder_loses_its_oldest_files(tmp_path):
    for number in range(5):
        keep(tmp_path / str(number), [b"x"], most=4)
        os.utime(tmp_path / str(number), (number, number))
    assert sorted(os.listdir(tmp_path)) == ["2", "3", "4"]
