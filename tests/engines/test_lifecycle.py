import json
import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

import pickcite
from benchmarks.stress.load import ctrl_c
from pickcite.engines import Read, starts
from pickcite.engines.loading import EngineSource
from tests.fakes import FakeEngine
from tests.models import TINY, save_random_model, user

SCRIPT = """
import json, os, random, socket, sys
import numpy, psutil, torch
from vllm import SamplingParams
from vllm.platforms import current_platform
import pickcite

def state():
    ours = [os.environ.get(name) for name in ("PICKCITE_CPU", "VLLM_LOGGING_LEVEL", "LD_PRELOAD")]
    torch_state = torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_default_dtype()
    return random.getstate(), repr(numpy.random.get_state()), torch_state, ours

ours_before = type(current_platform).__module__.startswith("pickcite")
connected = []
sys.addaudithook(lambda event, args: event == "socket.connect" and connected.append(str(args[1])))
before, process = state(), psutil.Process()
engine = pickcite.load(sys.argv[1])
prompt = engine.render([{"role": "user", "content": "Hi"}])
tokens = list(engine.generate(prompt, pickcite.Sampling(max_tokens=3, temperature=1, top_k=5)))
unchanged = state() == before
addresses = {c.laddr.ip for c in process.net_connections()}
loaded = process.memory_info().rss
engine.close()
freed = loaded - process.memory_info().rss
print(json.dumps([ours_before, len(tokens), unchanged, list(addresses), connected, freed]))
left_open = pickcite.load(sys.argv[1], progress=False)
"""


@pytest.mark.model
def test_a_plain_script_runs_quietly_and_is_left_as_it_was(tmp_path):
    """It has no __main__ guard, and it imported vLLM before pickcite."""
    from huggingface_hub import snapshot_download

    folder = snapshot_download(TINY, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    (temporary := tmp_path / "temporary").mkdir()
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py", folder],
        capture_output=True,
        text=True,
        env=environment | {"TMPDIR": str(temporary)},
    )
    assert done.returncode == 0, done.stderr
    ours_before, tokens, unchanged, addresses, connected, freed = json.loads(
        done.stdout.splitlines()[-1]
    )
    assert not ours_before
    assert tokens
    assert unchanged
    assert set(addresses) <= {"127.0.0.1", "::1"}
    assert connected == []
    assert freed > 500 * 2**20
    assert not list(tmp_path.rglob("usage_stats.json"))
    assert [path for path in temporary.iterdir() if path.is_file()] == []
    printed = done.stderr[done.stderr.index("pickcite: loading") :].splitlines()
    assert [line.split()[:2] for line in printed] == [
        ["pickcite:", "loading"],
        ["pickcite:", "ready"],
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_tokenizer):
    path = tmp_path_factory.mktemp("llama")
    save_random_model(path, "LlamaConfig")
    return path


def test_a_load_makes_no_spare_copy_of_the_tokenizer(folder, monkeypatch):
    from transformers import TokenizersBackend

    copies = []
    monkeypatch.setattr(TokenizersBackend, "__deepcopy__", copies.append, raising=False)
    with pickcite.load(folder) as loaded:
        assert list(loaded.generate(loaded.render(user("Hi")), pickcite.Sampling(max_tokens=2)))
    assert copies == []


def read(engine):
    return engine.read([Read(engine.render(user("Hi")), (5,))])[0].logprobs


def test_closing_fails_waiters_and_later_calls_but_not_another_engine(engine, folder):
    expected = read(engine)
    other = pickcite.load(folder)
    stream = other.generate(
        other.render(user("Hi")), pickcite.Sampling(max_tokens=900, logit_bias={9: 99})
    )
    next(stream)
    other.close()
    with pytest.raises(pickcite.EngineClosedError):
        list(stream)
    with pytest.raises(pickcite.EngineClosedError, match="closed"):
        read(other)
    other.close()
    assert read(engine) == pytest.approx(expected, abs=1e-3)


def test_a_failed_step_reaches_the_waiter_and_later_callers(folder, monkeypatch):
    with pickcite.load(folder) as engine:
        monkeypatch.setattr("pickcite.engines.vllm.core.Core.step", lambda self: 1 / 0)
        for _ in range(2):
            with pytest.raises(pickcite.EngineError, match="ZeroDivisionError"):
                read(engine)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"logprobs_mode": "raw_logits"}, "logprobs_mode"),
        ({"logprobs_mode": "processed_logits"}, "logprobs_mode"),
        ({"hf_overrides": {"decision_read_strategy": "other"}}, "protocol of its own .other"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(folder, options, cause):
    with (
        pickcite.load(folder, **options) as engine,
        pytest.raises(pickcite.UnsupportedError, match=cause),
    ):
        read(engine)


def test_processed_log_probabilities_are_read_like_raw_ones(folder):
    with pickcite.load(folder) as raw:
        expected = read(raw)
    with pickcite.load(folder, logprobs_mode="processed_logprobs") as processed:
        assert read(processed) == pytest.approx(expected, abs=1e-3)


def test_chat_router_and_selector_share_one_engine_until_it_is_closed(folder, monkeypatch):
    from llama_index.core.tools import ToolMetadata

    from langchain_pickcite import ChatPickcite, Route, Router
    from llama_index_pickcite import DecisionSelector

    loaded = []
    monkeypatch.setattr("pickcite.engines.loading._shared", {})
    monkeypatch.setattr(
        "pickcite.engines.loading.load", lambda m: loaded.append(pickcite.load(m)) or loaded[-1]
    )

    def uses(**named):
        router = Router(routes={"a": Route("a")}, default="b", **named)
        return [
            lambda: ChatPickcite(max_tokens=1, **named).invoke("Hi"),
            lambda: router.invoke("Hi"),
            lambda: DecisionSelector(**named).select([ToolMetadata("a"), ToolMetadata("b")], "Hi"),
        ]

    assert all(use() for use in uses(model=str(folder)))
    [shared] = loaded
    shared.close()
    for use in uses(engine=shared):
        with pytest.raises(pickcite.EngineClosedError, match="Load it again"):
            use()


def test_a_decision_architecture_is_refused_before_its_weights_load(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((tmp_path / "model/config.json").read_text())
    config["architectures"] = ["Qwen3_5ForSlotDecision"]
    (tmp_path / "model/config.json").write_text(json.dumps(config))
    with pytest.raises(pickcite.UnsupportedError, match=r'vllm serve .*protocol="systemone"'):
        pickcite.load(tmp_path / "model", backend="transformers")


def test_a_misspelt_argument_is_an_error(folder):
    with pytest.raises(pickcite.InputError, match=r"'max_model_length'.*'max_model_len'"):
        pickcite.load(folder, max_model_length=10)


@pytest.mark.parametrize(
    ("options", "feature"),
    [({"kv_cache_dtype": "fp8"}, "fp8 KV cache"), ({"tensor_parallel_size": 2}, "parallelism")],
)
def test_the_cpu_platform_refuses_by_name(folder, options, feature):
    from pickcite.engines.cpu.platform import TorchCpuPlatform

    with pickcite.load(folder) as engine:
        config = engine._config
    config.cache_config.cache_dtype = options.get("kv_cache_dtype", "auto")
    config.parallel_config.world_size = options.get("tensor_parallel_size", 1)
    with pytest.raises(pickcite.UnsupportedError, match=feature):
        TorchCpuPlatform.check_and_update_config(config)


def test_the_plugin_needs_its_switch_and_stands_aside_for_another_build(engine, monkeypatch):
    from vllm.platforms import builtin_platform_plugins as detectors

    from pickcite.engines.cpu import register

    for name in detectors:
        monkeypatch.setitem(detectors, name, lambda: None)
    assert register() is None
    monkeypatch.setenv("PICKCITE_CPU", "1")
    assert register().endswith("TorchCpuPlatform")
    for name in ("rocm", "cpu"):
        with monkeypatch.context() as patch:
            patch.setitem(detectors, name, lambda: "a platform of vLLM's own")
            assert register() is None


def test_a_named_model_is_loaded_once_and_again_after_closing(monkeypatch):
    monkeypatch.setattr("pickcite.engines.loading._shared", {})
    monkeypatch.setattr("pickcite.engines.loading.load", lambda model, **options: FakeEngine())
    first = EngineSource(model="m").get()
    assert EngineSource(model="m").get() is first
    assert EngineSource(model="m", engine_kwargs={"dtype": "half"}).get() is not first
    first.close()
    assert EngineSource(model="m").get() is not first


def test_a_load_that_is_interrupted_stops_and_can_be_repeated(folder, monkeypatch):
    from pickcite.engines.vllm.core import Core

    begun, ended = threading.Event(), threading.Event()

    def endless(core, config):
        begun.set()
        try:
            while True:
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(starts, "_history", starts._History())
    with monkeypatch.context() as patch:
        patch.setattr(Core, "__init__", endless)
        ctrl_c(lambda: pickcite.load(folder), begun.is_set)
    assert ended.is_set()
    with pickcite.load(folder) as engine:
        assert read(engine)


def test_a_load_after_an_interrupted_import_says_to_restart(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("raise KeyboardInterrupt")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(starts, "_history", starts._History())
    monkeypatch.setattr(
        "pickcite.engines.vllm.open_engine", lambda *_: __import__("slow_to_import")
    )
    with pytest.raises(KeyboardInterrupt):
        pickcite.load("m")
    with pytest.raises(pickcite.EngineError, match="Restart Python"):
        pickcite.load("m")
