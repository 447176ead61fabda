"""What a GPU would be started with. None is needed, and none is run."""

import gc
import logging
import multiprocessing
import os
from types import SimpleNamespace

import pytest

import pickcite
from pickcite.engines.vllm.isolation import for_workers, isolated_start
from tests.models import TINY


@pytest.fixture
def config(engine):
    """Imported once an engine has chosen vLLM's platform."""
    from pickcite.engines.vllm import config

    return config


def test_a_gpu_gets_the_batches_of_vllms_own_class_a_context_that_fits_and_spare_memory(
    config, monkeypatch
):
    from vllm.engine.arg_utils import EngineArgs
    from vllm.usage.usage_lib import UsageContext

    sizes = ({UsageContext.LLM_CLASS: 16384}, {UsageContext.LLM_CLASS: 1024})
    monkeypatch.setattr(EngineArgs, "get_batch_defaults", classmethod(lambda *_: sizes))
    monkeypatch.setattr(config, "current_platform", SimpleNamespace(is_cpu=lambda: False))
    found = config.create_config(TINY, {})
    scheduler = found.scheduler_config
    assert (scheduler.max_num_batched_tokens, scheduler.max_num_seqs) == (16384, 1024)
    assert found.model_config.original_max_model_len == -1
    assert found.cache_config.gpu_memory_utilization == 0.8
    given = config.create_config(TINY, {"gpu_memory_utilization": 0.5, "max_model_len": 512})
    assert (given.cache_config.gpu_memory_utilization, given.model_config.max_model_len) == (
        0.5,
        512,
    )


@pytest.mark.parametrize(
    ("hybrid", "window", "layers", "needed"),
    [
        (False, None, None, False),
        (True, None, None, True),
        (False, 4096, None, True),
        (False, 512, ["sliding_attention", "full_attention"], True),
        (False, 512, ["full_attention"], False),
    ],
)
def test_a_shared_prefix_is_warmed_up_where_requests_would_not_share_it(
    config, hybrid, window, layers, needed
):
    model = SimpleNamespace(
        is_hybrid=hybrid,
        get_sliding_window=lambda: window,
        hf_text_config=SimpleNamespace(layer_types=layers),
    )
    assert config.needs_warm_up(model) == needed


@pytest.mark.model
def test_workers_start_with_the_collector_on_and_may_say_why_they_fail(monkeypatch):
    monkeypatch.delenv("VLLM_LOGGING_LEVEL", raising=False)
    log = logging.getLogger("vllm")
    monkeypatch.setattr(log, "level", logging.CRITICAL)

    def start():
        with isolated_start(), for_workers(2):
            inherited.extend([gc.isenabled(), os.environ["VLLM_LOGGING_LEVEL"], log.level])
            raise RuntimeError("out of memory")

    inherited = []
    with pytest.raises(pickcite.EngineError, match=r"2 workers.*out of memory\n.*__main__"):
        start()
    assert inherited == [True, "ERROR", logging.ERROR]
    assert gc.isenabled()


def test_a_worker_that_runs_the_script_again_is_told_of_the_guard(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "_inheriting", True, raising=False)
    with pytest.raises(pickcite.UnsupportedError, match="__main__"):
        pickcite.load(TINY, progress=False)
