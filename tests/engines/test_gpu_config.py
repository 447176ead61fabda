"""What a GPU would be started with. None is needed, and none is run."""

import gc
import multiprocessing
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import pickcite
from pickcite.engines import cpu
from pickcite.engines.vllm import devices
from pickcite.engines.vllm.devices import Gpu, Placement
from pickcite.engines.vllm.isolation import for_workers, isolated_start
from tests.models import TINY

GIB = 2**30


@pytest.fixture
def config(engine):
    """Imported once an engine has chosen vLLM's platform."""
    from pickcite.engines.vllm import config

    return config


@pytest.fixture
def placed(monkeypatch):
    """Where weights of the default model's size go, on a machine with this card."""

    def place(gpu, **options):
        monkeypatch.delenv("PICKCITE_CPU", raising=False)
        monkeypatch.setattr(cpu, "settled_platform", lambda: None)
        monkeypatch.setattr(devices, "find_gpu", lambda: gpu)
        monkeypatch.setattr(devices, "_weights", lambda *_: int(5.73 * GIB))
        return devices.place("model", options)

    return place


def test_a_large_card_keeps_a_fifth_for_other_models(placed):
    found = placed(Gpu(79 * GIB, 80 * GIB))
    assert found == Placement(False, {"gpu_memory_utilization": 0.8})


def test_a_gpu_gets_the_longest_context_that_fits_and_vllms_own_batches(config, monkeypatch):
    monkeypatch.setattr(config, "current_platform", SimpleNamespace(is_cpu=lambda: False))
    found = config.arguments_for({})
    assert (found["max_model_len"], "max_num_seqs" in found) == (-1, False)
    assert config.arguments_for({"max_model_len": 512})["max_model_len"] == 512


def test_text_is_run_through_vllms_public_modules_alone():
    public = {"vllm", "vllm.config", "vllm.inputs", "vllm.platforms", "vllm.sampling_params"}
    for_the_rest = {"template.py", "features.py", "teardown.py"}
    files = [f for f in Path(devices.__file__).parent.glob("*.py") if f.name not in for_the_rest]
    text = "".join(file.read_text() for file in files)
    assert set(re.findall(r"from (vllm\S*) import", text)) == {*public, "vllm.lora.request"}
    assert not re.search(r"(?m)^from \S*(vllm.template|vllm.features|cpu.platform)", text)


@pytest.mark.parametrize(("free", "total"), [(7.3, 7.6), (7.3, 24)])
def test_an_8_gb_or_half_busy_card_has_room_for_a_cache_within_what_is_free(placed, free, total):
    found = placed(Gpu(int(free * GIB), int(total * GIB)))
    assert not found.on_cpu
    assert 5.73 + 1 < found.options["gpu_memory_utilization"] * total < free
    assert found.options["enforce_eager"]


@pytest.mark.parametrize(
    ("gpu", "why"),
    [
        (Gpu(4 * GIB, 4 * GIB), "4.0 GiB free, for 5.7"),
        (Gpu(2 * GIB, 80 * GIB), "2.0 GiB free"),
        (Gpu(0, 0), "0.0 GiB free"),
        (Gpu(11 * GIB, 11 * GIB, is_too_old=True), "too old"),
    ],
)
def test_a_small_busy_or_old_card_leaves_the_model_to_the_cpu_and_says_why(placed, gpu, why):
    with pytest.warns(UserWarning, match=why):
        assert placed(gpu).on_cpu
    assert not placed(gpu, device="cuda").on_cpu


def test_the_cpu_can_be_asked_for_and_a_missing_card_is_named(placed):
    assert placed(Gpu(79 * GIB, 80 * GIB), device="cpu").on_cpu
    assert placed(None).on_cpu
    with pytest.raises(pickcite.UnsupportedError, match="NVIDIA card"):
        placed(None, device="cuda")


@pytest.mark.model
def test_the_size_of_the_weights_is_that_of_their_files(engine):
    assert devices._weights(TINY, {}) == pytest.approx(2 * 135e6, rel=0.01)
    assert devices._weights(TINY, {"dtype": "float32"}) == pytest.approx(4 * 135e6, rel=0.01)


def test_the_cpu_plugin_stands_beside_a_card_and_names_a_release_that_it_does_not_know(
    config, monkeypatch
):
    from vllm.platforms import builtin_platform_plugins

    monkeypatch.setenv("PICKCITE_CPU", "1")
    monkeypatch.setitem(builtin_platform_plugins, "cuda", lambda: "vllm.CudaPlatform")
    assert cpu.register().endswith("TorchCpuPlatform")
    monkeypatch.setattr(cpu, "version", lambda name: "0.99.1")
    with pytest.raises(pickcite.UnsupportedError, match=r"0.35 and 0.36.*0.99.1.*uv pip install"):
        pickcite.load(TINY, progress=False)


def test_vllm_refuses_data_parallelism_in_one_process(engine):
    with pytest.raises(pickcite.EngineError, match="data_parallel_size"):
        pickcite.load(TINY, progress=False, data_parallel_size=2)


def test_closing_one_engine_leaves_the_workspace_to_the_others(engine, monkeypatch):
    from vllm.v1.worker import workspace

    monkeypatch.setattr(workspace, "_manager", shared := object())  # Only a GPU makes one.
    pickcite.load(TINY, progress=False, max_model_len=64, kv_cache_memory_bytes=2**24).close()
    assert workspace.current_workspace_manager() is shared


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

    def start():
        with isolated_start(on_cpu=False), for_workers({"tensor_parallel_size": 2}):
            inherited.extend([gc.isenabled(), os.environ["VLLM_LOGGING_LEVEL"]])
            raise RuntimeError("out of memory")

    inherited = []
    with pytest.raises(pickcite.EngineError, match=r"2 workers.*out of memory\n.*__main__"):
        start()
    assert inherited == [True, "WARNING"]
    assert gc.isenabled()


def test_a_worker_that_runs_the_script_again_is_told_of_the_guard(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "_inheriting", True, raising=False)
    with pytest.raises(pickcite.UnsupportedError, match="__main__"):
        pickcite.load(TINY, progress=False)
