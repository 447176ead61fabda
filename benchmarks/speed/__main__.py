"""Speed, as ratios that are measured side by side in one run."""

from pathlib import Path

import pickcite
from benchmarks.harness import Bench, parser
from benchmarks.speed import engine, features, narrow, startup
from benchmarks.speed.timing import ENGINE_OPTIONS, Race

PARTS = {
    part.__name__: part
    for part in (
        *(features.routing, features.questions, engine.wrappers),
        *(features.grammar, features.support, features.citeformer),
        *(engine.one_stream, engine.mixed, engine.wait, engine.limits),
        *(narrow.int8, narrow.drafts, narrow.drafts_int8, startup.startup, startup.memory),
    )
}


def main() -> None:
    options = parser(__doc__, rows=None)
    options.add_argument("--parts", nargs="*", default=list(PARTS), choices=PARTS)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--gguf", type=Path, help="the same weights, for llama-bench on the PATH")
    options.add_argument("--gguf-q8", type=Path, help="the same in Q8_0")
    options.add_argument("--gguf-q4", type=Path, help="the same in Q4_K_M")
    arguments = options.parse_args()
    loaded = pickcite.load(arguments.model, quantization=arguments.quantization, **ENGINE_OPTIONS)
    race = Race(Bench(loaded, arguments.data, arguments.results), arguments.repeats)
    list(loaded.generate(pickcite.TokenizedPrompt([1000] * 8), pickcite.Sampling(max_tokens=2)))
    for name in arguments.parts:
        PARTS[name](race)
    if arguments.gguf:
        engine.against_llama_cpp(race, loaded, arguments.gguf)
    if arguments.gguf_q8:
        narrow.llama_cpp(race, arguments.gguf_q8, "int8")
    if arguments.gguf_q4:
        narrow.llama_cpp(race, arguments.gguf_q4, "int4")


if __name__ == "__main__":
    main()
