"""Ctrl-C, forks and pickles."""

import multiprocessing
import pickle
import random
import string
import subprocess
import sys
import time
import traceback
from collections.abc import Callable

import pickcite
from benchmarks.stress.lifecycle import READ
from benchmarks.stress.load import becomes_idle, ctrl_c
from langchain_pickcite import ChatPickcite, Classifier
from pickcite import Engine, UnsupportedError

SECONDS = 2

_ONE_REGRESSION = 60
# The interrupt comes a moment after the module is first imported, or the thread is started.
_LOAD_TWICE = """
import sys, threading, time
import pickcite
from benchmarks.stress.lifecycle import READ
from benchmarks.stress.load import ctrl_c

model, stage = sys.argv[1:]
load = lambda: pickcite.load(model, progress=False, max_model_len=256)
reached = lambda: stage in sys.modules or stage in [t.name for t in threading.enumerate()]
pressed = ctrl_c(load, reached)
print(f"stopped in {time.monotonic() - pressed:.1f} s, then", end=" ")
try:
    assert load().read([READ])
    print("loads")
except pickcite.EngineError as error:
    assert "Restart Python" in str(error)
    print("says to restart")
"""


def interrupted_chats(engine: Engine) -> str:
    chat = ChatPickcite(engine=engine, max_tokens=1000, logit_bias={1000: 100})
    seconds = []
    for batch in (chat.batch, lambda inputs: list(chat.batch_as_completed(inputs))):
        inputs = [f"Count to {n}." for n in range(300)]
        pressed = ctrl_c(lambda: batch(inputs), lambda: engine._loop.unfinished)  # noqa: B023
        assert becomes_idle(engine, SECONDS)
        seconds.append(time.monotonic() - pressed)
    assert max(seconds) < SECONDS, seconds
    assert chat.invoke("Hi", max_tokens=2).text
    return f"idle {max(seconds):.1f} s after Ctrl-C"


def interrupted_fit(engine: Engine, examples: int) -> str:
    draw, labels = random.Random(0), [f"label {n}" for n in range(100)]
    texts = ["".join(draw.choices(string.ascii_lowercase + " ", k=80)) for _ in range(examples)]
    classifier = Classifier(engine=engine, labels=labels)

    def training() -> bool:
        frames = list(sys._current_frames().values())
        return any(frame.f_code.co_name == "loss_gradient" for frame in frames)

    truth = draw.choices(labels, k=examples)
    pressed = ctrl_c(lambda: classifier.fit(texts, truth, max_reads=0, progress=False), training)
    returned = time.monotonic() - pressed
    while any("pickcite/decisions" in one.filename for one in _stacks()):
        assert time.monotonic() - pressed < _ONE_REGRESSION
        time.sleep(0.05)
    assert returned < SECONDS, returned
    ended = time.monotonic() - pressed
    return f"stopped {returned:.1f} s after Ctrl-C, and its thread after {ended:.1f} s"


def _stacks() -> list[traceback.FrameSummary]:
    frames = sys._current_frames().values()
    return [one for frame in frames for one in traceback.extract_stack(frame)]


def fork(engine: Engine) -> str:
    calls: list[Callable[[], object]] = [
        lambda: engine.read([READ]),
        lambda: ChatPickcite(engine=engine).invoke("Hi"),
        lambda: pickcite.load(engine.model, progress=False),
    ]

    def child() -> None:
        assert engine.render([{"role": "user", "content": "Hi"}]).token_ids
        assert all("spawn" in _refusal(call) for call in calls)
        engine.close()

    process = multiprocessing.get_context("fork").Process(target=child)
    started = time.monotonic()
    process.start()
    process.join(30)
    process.kill()
    seconds = time.monotonic() - started
    assert process.exitcode == 0, process.exitcode
    assert engine.read([READ])
    return f"{len(calls)} calls refused with the cure, in {seconds:.1f} s with the fork"


def pickling(engine: Engine) -> str:
    started = time.monotonic()
    for holder in (
        engine,
        Classifier(engine=engine, labels=["a", "b"]),
        ChatPickcite(engine=engine),
    ):
        assert "model=" in _refusal(lambda: pickle.dumps(holder))  # noqa: B023
    seconds = time.monotonic() - started
    named = Classifier(model=engine.model, labels=["a", "b"]), ChatPickcite(model=engine.model)
    classifier, chat = pickle.loads(pickle.dumps(named))
    assert (classifier.labels, chat.model) == (["a", "b"], engine.model)
    return f"refused in {seconds:.3f} s with an engine; {len(pickle.dumps(named)):,} bytes by name"


def interrupted_loads(model: str) -> str:
    lines = []
    for stage in ("torch", "vllm", "pickcite-engine"):
        command = [sys.executable, "-c", _LOAD_TWICE, model, stage]
        lines.append(f"at {stage}: {subprocess.check_output(command, text=True).strip()}")
    return "; ".join(lines)


def _refusal(call: Callable[[], object]) -> str:
    try:
        call()
    except UnsupportedError as error:
        return str(error)
    raise AssertionError("It was not refused.")
