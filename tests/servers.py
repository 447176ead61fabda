"""Real vLLM servers, render services and routers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

ENVIRONMENT = {
    "PICKCITE_CPU": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # Several of them share a few cores, where threads that spin only wait for each other.
    "OMP_NUM_THREADS": "1",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Starts at once, so that several can start together. Entering waits until it is ready."""

    def __init__(self, program, *arguments):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        executable = Path(sys.executable).with_name(program)
        self._process = subprocess.Popen(
            [executable, *arguments, "--host=127.0.0.1", f"--port={port}"],
            env=os.environ | ENVIRONMENT,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    def __enter__(self):
        deadline = time.monotonic() + 600
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if httpx.get(f"{self.url}/health").is_success:
                    return self
            time.sleep(0.5)
        self.kill()
        self._log.seek(0)
        raise RuntimeError(f"The server did not start:\n{self._log.read()[-5000:]}")

    def __exit__(self, *_):
        self.kill()
        self._log.close()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def metric(self, name):
        lines = httpx.get(f"{self.url}/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"vllm:{name}{{"))


def serve(model, *flags):
    small = ["--dtype=float32", "--max-model-len=2048", f"--kv-cache-memory-bytes={2**29}"]
    return Server("vllm", "serve", model, *small, *flags)


def render_service(model, *flags):
    return Server("vllm", "launch", "render", model, *flags)


def router(*replicas):
    return Server(
        "vllm-router",
        *["--policy=cache_aware", "--worker-startup-check-interval=1"],
        *["--prometheus-host=127.0.0.1", f"--prometheus-port={free_port()}"],
        *["--worker-urls", *(replica.url for replica in replicas)],
    )
