"""Real engines, shared by the whole run. A test that uses one is marked `model`."""

import gc
import os

import pytest
from hypothesis import settings

import pickcite
from pickcite.verification import EntailmentVerifier
from pickcite.verification.calibration import Calibration
from pickcite.verification.engine import QUESTIONS
from tests import servers
from tests.models import EMBEDDER, SMALL, TINY, VISION, VISION_OPTIONS

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

_SERVER_FIXTURES = {"llama_server", "ollama_server"}
_MODEL_FIXTURES = {
    *_SERVER_FIXTURES,
    *("engine", "small_engine", "vision_engine", "server"),
    *("entailment", "minilm", "tiny_tokenizer"),
}


def pytest_configure(config):
    """Workers of xdist inherit this. Each has a core, on which BLAS threads would only spin."""
    if config.getoption("numprocesses", None):
        os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_collection_finish():
    """What the libraries' imports made is never garbage, and takes long to walk."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _MODEL_FIXTURES & set(item.fixturenames):
            item.add_marker("model")
        if _SERVER_FIXTURES & set(item.fixturenames):
            item.add_marker("servers")


@pytest.fixture(autouse=True)
def _judging(request, monkeypatch):
    """Tests of mechanics take the engine at its word. Those of meaning have the real judges."""

    async def as_read(judge):
        scales = {f"{ask} {judge.role}": (1, 0) for ask in QUESTIONS}
        return Calibration(scales=scales | {f"states wording {judge.role}": (0, 1, 0)})

    if not {"small_engine", "entailment"} & set(request.fixturenames):
        monkeypatch.setattr("pickcite.verification.entailment.default", lambda: None)
    if not {"small_engine", "calibrations"} & set(request.fixturenames):
        monkeypatch.setattr("pickcite.verification.examples._kept", as_read)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """No test finds what an earlier run kept, or leaves anything in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PICKCITE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def calibrations(monkeypatch, tmp_path):
    """An empty folder for the calibrations that models fit for themselves."""
    monkeypatch.setenv("PICKCITE_CACHE", str(tmp_path))
    return tmp_path / "calibrations"


@pytest.fixture(scope="session")
def entailment():
    return EntailmentVerifier()


@pytest.fixture(scope="session")
def engine():
    """For mechanics. Its steps are short, so that ordinary prompts span several."""
    options = {"max_model_len": 2048, "max_num_batched_tokens": 64, "max_num_seqs": 64}
    with pickcite.load(
        TINY, dtype="float32", kv_cache_memory_bytes=2**29, enable_lora=True, **options
    ) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def small_engine():
    """A second architecture, and good enough for tests of meaning."""
    with pickcite.load(
        SMALL, dtype="float32", max_model_len=4096, kv_cache_memory_bytes=2**29
    ) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def vision_engine():
    options = {"max_model_len": 2048, "kv_cache_memory_bytes": 2**28, **VISION_OPTIONS}
    with pickcite.load(VISION, dtype="float32", **options) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def server():
    """A `vllm serve` with no flag that changes its routes or its replies."""
    with servers.serve(TINY, "--served-model-name=tiny") as started:
        yield started


@pytest.fixture(scope="session")
def served(server):
    with pickcite.connect(server.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def llama_server():
    """The model of `engine`, with no rounding of its weights or its cache."""
    exact = ["--ctx-size", "2048", "-ctk", "f32", "-ctv", "f32", "--flash-attn", "off"]
    with servers.llama_cpp(TINY, "--alias", TINY, *exact) as started:
        yield started


@pytest.fixture(scope="session")
def llama_cpp(llama_server):
    with pickcite.connect(llama_server.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def ollama_server(tmp_path_factory):
    with servers.ollama(SMALL, tmp_path_factory.mktemp("ollama")) as started:
        yield started


@pytest.fixture(scope="session")
def minilm():
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(EMBEDDER)
    return lambda texts: encoder.encode(texts, show_progress_bar=False).tolist()


@pytest.fixture(scope="session")
def tiny_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(TINY)
