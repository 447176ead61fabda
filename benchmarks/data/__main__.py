"""Builds the benchmarks' data sets from a folder of their public sources."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.data import decisions, dialogues, judged, questions, sentences, tools
from benchmarks.data.sources import Built, SourceError, Sources

_BUILDERS = (
    *(decisions.snips, decisions.banking77, decisions.clinc150, decisions.clinc_domains),
    *(decisions.boolq, decisions.cebab_stars, questions.squad2, questions.hotpotqa),
    *(judged.mtrag_turns, judged.mtrag_answers, judged.wice, tools.bfcl_tools),
    *(sentences.ragtruth, sentences.summedits, sentences.fever_symmetric, dialogues.sgd_slots),
)
SETS: dict[str, Callable[[Sources], Built]] = {build.__name__: build for build in _BUILDERS} | {
    f"xquad_{language}": partial(questions.xquad, language=language)
    for language in ("en", "de", "zh", "ar", "hi")
}


def main(argv: Sequence[str] | None = None) -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("sources", type=Path, help="the downloads: see docs/benchmarks.md")
    options.add_argument("data", type=Path, help="where to write a folder for each set")
    options.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    arguments, missing = options.parse_args(argv), False
    for name in arguments.sets:
        try:
            built = SETS[name](Sources(arguments.sources))
        except SourceError as error:
            print(f"{name} is not built: {error}.", file=sys.stderr)
            missing = True
        else:
            built.save(arguments.data / name)
            print(f"{name}: {len(built.test)} test and {len(built.calibration)} calibration rows")
    return int(missing)


if __name__ == "__main__":
    sys.exit(main())
