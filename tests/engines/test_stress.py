"""The short form of `benchmarks.stress`."""

from functools import partial
from unittest.mock import patch

import pytest

import pickcite
from benchmarks.stress import lifecycle, load, processes
from pickcite.engines import Read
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


def test_ctrl_c_stops_a_batch_of_chats_and_its_requests(engine):
    assert processes.interrupted_chats(engine).startswith("idle")


def test_ctrl_c_stops_a_fit_in_its_training(engine):
    assert processes.interrupted_fit(engine, 1000).startswith("stopped")


def test_a_forked_child_is_refused_at_once_and_the_parent_goes_on(engine):
    assert processes.fork(engine).startswith("3 calls refused")


def test_pickling_works_by_name_and_is_refused_with_an_engine(engine):
    assert "refused" in processes.pickling(engine)


def test_requests_finish_when_the_cache_is_full(cramped):
    with cramped() as engine:
        assert load.full_cache(engine).startswith("12 requests")


def test_reads_of_one_prompt_are_not_all_copied_at_once(cramped):
    from pickcite.engines.vllm.core import Core

    prompt = pickcite.TokenizedPrompt([1000] * 200)
    reads, step, copied = [Read(prompt, (5,), (n,)) for n in range(200)], Core.step, []

    def counting(core):
        copied.append(core._engine.get_num_unfinished_requests())
        return step(core)

    with cramped() as engine, patch.object(Core, "step", counting):
        assert len(engine.read(reads)) == 200
    assert max(copied) == 11  # Four times the cache's 512 tokens.


def test_a_failure_reaches_every_waiter(cramped):
    assert lifecycle.failure(cramped, 64).startswith("64 of 64")


def test_opening_and_closing_leaves_nothing_behind(cramped):
    assert lifecycle.cycles(cramped, 3)
