"""From a new process to the first answer, its peak memory, and the time to import pickcite."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from huggingface_hub import snapshot_download

from benchmarks.speed.timing import ENGINE_OPTIONS, Race
from pickcite.engines.cpu import QUANTIZATIONS
from pickcite.saving import cache_folder

# Each prints the seconds to its first token, counted from before its imports.
OURS = """
import json, re, sys, time
started = time.perf_counter()
import pickcite
from pickcite.engines import Read
imported = time.perf_counter() - started
engine = pickcite.load(sys.argv[1], progress=False, **json.loads(sys.argv[2]))
prompt = engine.render([{"role": "user", "content": "Hi"}])
list(engine.generate(prompt, pickcite.Sampling(max_tokens=1)))
seconds = time.perf_counter() - started
engine.read([Read(pickcite.TokenizedPrompt([1000 + n] * 128), (0,)) for n in range(8)])
# Unlike ru_maxrss, this does not start from the parent's size.
peak = re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print(seconds, imported, int(peak) * 1024)
"""
THEIRS = """
import json, sys, time
started = time.perf_counter()
import vllm
llm = vllm.LLM(sys.argv[1], enforce_eager=True, **json.loads(sys.argv[2]))
llm.chat([{"role": "user", "content": "Hi"}], vllm.SamplingParams(max_tokens=1), use_tqdm=False)
print(time.perf_counter() - started)
"""
QUIET = {
    "PICKCITE_CPU": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_LEVEL": "CRITICAL",
    "GLOO_SOCKET_IFNAME": "lo",
}


def startup(race: Race) -> None:
    model, options, ours = race.bench.engine.model, ENGINE_OPTIONS, []

    def run(code: str) -> list[float]:
        command = [sys.executable, "-c", code, model, json.dumps(options)]
        printed = subprocess.check_output(command, env=os.environ | QUIET, text=True)
        return [float(word) for word in printed.splitlines()[-1].split()]

    def load(repeat: int) -> float:
        ours.append(run(OURS))
        return 1 / ours[-1][0]

    race.run("First answer, against vllm.LLM", load, lambda _: 1 / run(THEIRS)[0])
    _, imported, peak = map(median, zip(*ours, strict=True))
    folder = (
        model if Path(model).is_dir() else snapshot_download(model, allow_patterns="*.safetensors")
    )
    weights = sum(path.stat().st_size for path in Path(folder).glob("*.safetensors"))
    beyond = peak - weights - options["kv_cache_memory_bytes"]
    print(f"Peak memory: {peak / 1e9:.1f} GB, {beyond / 1e9:.1f} GB beyond weights and KV cache")
    print(f"import pickcite: {imported:.2f} s")


def memory(race: Race) -> None:
    """With the default cache. Of mapped files only packed weights count, as they are in use."""
    precision = race.dtype if race.dtype in QUANTIZATIONS else "int8"
    options = json.dumps({"quantization": precision})
    command = [sys.executable, "-c", OURS, race.bench.engine.model, options]
    child, peak = psutil.Popen(command, stdout=subprocess.PIPE, text=True), 0
    folder = str(cache_folder("weights"))
    while child.poll() is None:
        with suppress(psutil.Error):
            packed = sum(one.rss for one in child.memory_maps() if one.path.startswith(folder))
            used = child.memory_info()
            peak = max(peak, used.rss - used.shared + packed)
        time.sleep(0.02)
    mapped = float(child.stdout.read().split()[-1])
    print(f"Peak at {precision}: {peak / 1e9:.1f} GB, or {mapped / 1e9:.1f} with mapped files")
