"""The short form of `benchmarks.stress`."""

from functools import partial

import pytest

import pickcite
from benchmarks.stress import lifecycle, load
from tests.models import save_random_model


@pytest.fixture(scope="module")
def cramped(tmp_path_factory, tiny_tokenizer):
    folder = tmp_path_factory.mktemp("llama")
    save_random_model(folder, "LlamaConfig")
    return partial(pickcite.load, folder, max_model_len=256, num_gpu_blocks_override=256)


def test_mixed_callers_lose_and_mix_up_nothing(engine):
    assert "'cancel': 20" in load.mixed_callers(engine, requests=200, callers=64)


def test_ctrl_c_aborts_a_batch_and_leaves_the_engine_usable(engine):
    assert load.interrupt(engine).startswith("idle")


def test_requests_finish_when_the_cache_is_full(cramped):
    with cramped() as engine:
        assert load.full_cache(engine).startswith("12 requests")


def test_a_failure_reaches_every_waiter(cramped):
    assert lifecycle.failure(cramped, 64).startswith("64 of 64")


def test_opening_and_closing_leaves_nothing_behind(cramped):
    assert lifecycle.cycles(cramped, 3)
