"""The thread that owns vLLM: it admits requests, steps, and hands each output to its caller."""

import asyncio
import atexit
import heapq
import itertools
import queue
import threading
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from vllm import RequestOutput, SamplingParams

from pickcite.engines.requests import Scheduling
from pickcite.engines.vllm.core import Core
from pickcite.errors import EngineClosedError, EngineError, InputError, PickciteError
from pickcite.prompts import TokenizedPrompt
from pickcite.workers import Worker

# vLLM gives each request a copy of its prompt, so reads of many options would cost the square of
# their number. Past these limits they wait here, where they still share one list of ids.
_MAX_ADMITTED = 1024
_MAX_CACHEFULS = 4
_SHORTEST_STEP = 0.005


@dataclass(frozen=True)
class EngineRequest:
    prompt: TokenizedPrompt
    reply: Sequence[int]
    params: SamplingParams


@dataclass(eq=False)
class _Call:
    """One caller's requests, which are aborted together."""

    requests: Sequence[EngineRequest]
    scheduling: Scheduling
    loop: asyncio.AbstractEventLoop
    outputs: "asyncio.Queue[tuple[int, RequestOutput] | PickciteError]" = field(
        default_factory=asyncio.Queue
    )
    dropped: bool = False

    def deliver(self, item: tuple[int, RequestOutput] | PickciteError) -> None:
        try:
            self.loop.call_soon_threadsafe(self.outputs.put_nowait, item)
        except RuntimeError:  # The caller's event loop has been closed.
            self.dropped = True


class BatchLoop:
    def __init__(self, start: Callable[[], Core]) -> None:
        self._inbox: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._waiting: list[tuple[int, int, int, _Call]] = []
        self._admitted: dict[str, tuple[int, _Call]] = {}
        self._numbers = itertools.count()
        self._ended: EngineError | None = None
        self._accepting, self._is_exiting = threading.Lock(), False
        started: Future[Core] = Future()
        self._thread = Worker(lambda: self._run(start, started), "pickcite-engine")
        try:
            core = started.result()
            self.config, self.renderer = core.config, core.renderer
            self.cache_tokens = core.cache_tokens
        except KeyboardInterrupt as interrupt:
            self.stop()
            if not started.done():
                self._thread.stop()
            # Where the start was cut says whether another can follow.
            raise interrupt from (started.exception() if started.done() else None)

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self._admitted)

    async def submit(
        self, requests: Sequence[EngineRequest], scheduling: Scheduling
    ) -> AsyncGenerator[tuple[int, RequestOutput], None]:
        """Yield each output with the index of its request, until all have finished."""
        call = _Call(requests, scheduling, asyncio.get_running_loop())
        with self._accepting:
            if self._ended:
                raise _copy_of(self._ended)
            self._inbox.put(call)
        try:
            unfinished = len(requests)
            while unfinished:
                item = await call.outputs.get()
                if isinstance(item, PickciteError):
                    raise item
                unfinished -= item[1].finished
                yield item
        finally:
            call.dropped = True

    def stop(self) -> None:
        self._inbox.put(None)

    def close(self) -> None:
        self.stop()
        self._thread.join()

    def _exit(self) -> None:
        self._is_exiting = True
        self.close()

    def _run(self, start: Callable[[], Core], started: Future[Core]) -> None:
        try:
            core = start()
        except BaseException as error:
            started.set_exception(error)
        else:
            # A daemon thread that is inside torch when the interpreter exits aborts the process.
            atexit.register(self._exit)
            started.set_result(core)
            self._serve(core)
            atexit.unregister(self._exit)

    def _serve(self, core: Core) -> None:
        ending: EngineError = EngineClosedError("The engine was closed.")
        try:
            while self._receive():
                self._abort_dropped(core)
                self._admit(core)
                if self._admitted:
                    self._step(core)
        except Exception as error:
            ending = EngineError(f"The engine failed and must be loaded again: {error!r}")
            ending.__cause__ = error
        self._fail_all(ending)
        core.close(at_exit=self._is_exiting)

    def _receive(self) -> bool:
        """Take in new calls, sleeping while there is no work. False means stop."""
        with suppress(queue.Empty):
            while call := self._inbox.get(block=not self.unfinished):
                number = next(self._numbers)
                for index in range(len(call.requests)):
                    heapq.heappush(self._waiting, (call.scheduling.priority, number, index, call))
            return False
        return True

    def _abort_dropped(self, core: Core) -> None:
        if dropped := [id_ for id_, (_, call) in self._admitted.items() if call.dropped]:
            core.abort(dropped)
            for id_ in dropped:
                del self._admitted[id_]

    def _admit(self, core: Core) -> None:
        if not self._waiting:
            return
        held = (call.requests[index].prompt.token_ids for index, call in self._admitted.values())
        room = _MAX_CACHEFULS * core.cache_tokens - sum(map(len, held))
        while self._waiting and len(self._admitted) < _MAX_ADMITTED and room > 0:
            _, number, index, call = heapq.heappop(self._waiting)
            if call.dropped:
                continue
            id_, request = f"{number}-{index}", call.requests[index]
            try:
                core.add(
                    id_, request.prompt.extended(request.reply), request.params, call.scheduling
                )
            except Exception as error:
                call.dropped = True
                call.deliver(_refusal(error))
            else:
                self._admitted[id_] = (index, call)
                room -= len(request.prompt.token_ids)

    def _step(self, core: Core) -> None:
        started, outputs = time.perf_counter(), core.step()
        if not outputs:  # While a grammar compiles, empty steps would take its core and the GIL.
            time.sleep(max(0.0, started + _SHORTEST_STEP - time.perf_counter()))
        for output in outputs:
            index, call = self._admitted[output.request_id]
            if output.finished:
                del self._admitted[output.request_id]
            if output.outputs[0].finish_reason in ("error", "abort"):
                call.deliver(EngineError("vLLM ended this request with an error."))
            else:
                call.deliver((index, output))

    def _fail_all(self, ending: EngineError) -> None:
        with self._accepting:
            self._ended = ending
        calls = {entry[3] for entry in self._waiting} | {c for _, c in self._admitted.values()}
        while not self._inbox.empty():
            if call := self._inbox.get():
                calls.add(call)
        self._waiting.clear()
        self._admitted.clear()
        for call in calls:
            call.deliver(_copy_of(ending))


def _copy_of(error: EngineError) -> EngineError:
    """Raising changes an exception's traceback, so each caller gets its own."""
    copy = type(error)(*error.args)
    copy.__cause__ = error.__cause__
    return copy


def _refusal(error: Exception) -> PickciteError:
    if isinstance(error, PickciteError):
        return error
    detail = f" {error.__cause__}" if error.__cause__ else ""
    refusal = InputError(f"vLLM refused the request: {error}{detail}")
    refusal.__cause__ = error
    return refusal
