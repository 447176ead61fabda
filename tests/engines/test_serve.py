"""The switch that runs `vllm serve` on the CPU plugin."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from pickcite.engines import Read
from tests.engines.test_rendering import HISTORY


def post(port, route, body):
    reply = httpx.post(f"http://127.0.0.1:{port}{route}", json=body, timeout=60, trust_env=False)
    assert reply.is_success, reply.text
    return reply.json()


@pytest.fixture
def port(engine, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    switches = {
        "PICKCITE_CPU": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [
        Path(sys.executable).with_name("vllm"),
        "serve",
        engine.model,
        "--dtype=float32",
        "--served-model-name=tiny",
    ]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host=127.0.0.1", f"--port={port}"],
            env=os.environ | switches,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 600
        while "Application startup complete" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield port
    finally:
        server.terminate()
        server.wait(60)


def test_a_server_on_the_plugin_has_the_same_ids_and_probabilities(engine, port):
    prompt = engine.render(HISTORY)
    body = {"model": "tiny", "messages": HISTORY, "max_tokens": 1, "temperature": 0}
    served = post(port, "/v1/chat/completions", body | {"logprobs": True, "return_token_ids": True})
    assert served["prompt_token_ids"] == prompt.token_ids
    [choice] = served["choices"]
    [reading] = engine.read([Read(prompt, tuple(choice["token_ids"]))])
    assert choice["logprobs"]["content"][0]["logprob"] == pytest.approx(
        reading.logprobs[0], abs=1e-3
    )
