"""Real servers of vLLM, llama.cpp and Ollama, render services and routers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

INSTALLED = Path(__file__).parents[1] / ".servers"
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

    def __init__(self, program, *arguments, health="/health", **environment):
        """`{port}` in an argument or a variable is where it is to listen."""
        port = str(free_port())
        self.url, self._health = f"http://127.0.0.1:{port}", health
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        own = {name: str(value).replace("{port}", port) for name, value in environment.items()}
        self.environment = os.environ | ENVIRONMENT | own
        self._process = subprocess.Popen(
            [program, *(str(argument).replace("{port}", port) for argument in arguments)],
            env=self.environment,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    def __enter__(self):
        deadline = time.monotonic() + 600
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if httpx.get(self.url + self._health).is_success:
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


def _of_vllm(program, *arguments):
    executable = Path(sys.executable).with_name(program)
    return Server(executable, *arguments, "--host=127.0.0.1", "--port={port}")


def serve(model, *flags):
    small = ["--dtype=float32", "--max-model-len=2048", f"--kv-cache-memory-bytes={2**29}"]
    return _of_vllm("vllm", "serve", model, *small, *flags)


def render_service(model, *flags):
    return _of_vllm("vllm", "launch", "render", model, *flags)


def router(*replicas):
    return _of_vllm(
        "vllm-router",
        *["--policy=cache_aware", "--worker-startup-check-interval=1"],
        *["--prometheus-host=127.0.0.1", f"--prometheus-port={free_port()}"],
        *["--worker-urls", *(replica.url for replica in replicas)],
    )


def _installed(path):
    if not (INSTALLED / path).exists():
        raise RuntimeError(f"There is no {INSTALLED / path}. Run .ci/servers first.")
    return INSTALLED / path


def gguf(model):
    """The model in float32, converted once."""
    from huggingface_hub import snapshot_download

    file = INSTALLED / f"{model.rpartition('/')[2]}.gguf"
    if not file.exists():
        wanted = ["*.json", "*.safetensors", "*.jinja", "*.txt"]
        folder = snapshot_download(model, allow_patterns=wanted, ignore_patterns=["*/*"])
        converter, unfinished = _installed("converter/convert_hf_to_gguf.py"), f"{file}.part"
        command = [sys.executable, converter, folder, "--outtype=f32", f"--outfile={unfinished}"]
        subprocess.run(command, check=True, capture_output=True)
        os.rename(unfinished, file)
    return file


def llama_cpp(model, *flags):
    program = _installed("llama.cpp/bin/llama-server")
    return Server(program, "-m", gguf(model), "--host", "127.0.0.1", "--port", "{port}", *flags)


@contextmanager
def ollama(model, home):
    """It serves the model as `small`."""
    program, settings = _installed("ollama/bin/ollama"), home / "Modelfile"
    turn = "<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}<|end_of_text|>\n"
    template = (
        f"{{{{ range .Messages }}}}{turn}{{{{ end }}}}<|start_of_role|>assistant<|end_of_role|>"
    )
    settings.write_text(f'FROM {gguf(model)}\nTEMPLATE """{template}"""\n')
    own = {"HOME": home, "OLLAMA_HOST": "127.0.0.1:{port}", "OLLAMA_NO_CLOUD": 1}
    with Server(program, "serve", health="/api/version", **own) as server:
        command = [program, "create", "small", "--file", settings]
        subprocess.run(command, env=server.environment, check=True, capture_output=True)
        yield server
