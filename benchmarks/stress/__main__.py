"""Load, faults and sizes that the engine must bear."""

import argparse
from functools import partial

import pickcite
from benchmarks.stress import lifecycle, load, processes, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--requests", type=int, default=5000)
    arguments = parser.parse_args()
    opened = partial(
        pickcite.load, arguments.model, dtype="float32", max_model_len=2048, progress=False
    )
    with opened(kv_cache_memory_bytes=2**29) as engine:
        print("Mixed callers:", load.mixed_callers(engine, arguments.requests, 64), flush=True)
        print("Interrupt:", load.interrupt(engine), flush=True)
        print("Interrupted chats:", processes.interrupted_chats(engine), flush=True)
        print("Interrupted fit:", processes.interrupted_fit(engine, 3000), flush=True)
        print("Fork:", processes.fork(engine), flush=True)
        print("Pickle:", processes.pickling(engine), flush=True)
        print("Ten times the size:", sizes.growth(engine), flush=True)
    small = partial(opened, max_model_len=256, num_gpu_blocks_override=256)
    with small() as engine:
        print("Full cache:", load.full_cache(engine), flush=True)
    print("Failure:", lifecycle.failure(small, 64), flush=True)
    print("Open and close:", lifecycle.cycles(opened, 10), flush=True)
    print("Interrupted loads:", processes.interrupted_loads(arguments.model))


if __name__ == "__main__":
    main()
