"""Fits a classifier's numbers on calibration rows, and writes them into the package."""

import argparse
import asyncio
import json
from importlib.resources import files
from pathlib import Path

from benchmarks.fits import drift, gate, replies, similarity
from benchmarks.harness import Bench, parser
from pickcite.decisions.classifier.shipped import shipped

SMALL = "ibm-granite/granite-4.0-350m"


def write(**numbers: object) -> None:
    path = Path(str(files("pickcite.decisions.classifier") / "shipped.json"))
    data = json.loads(path.read_text(encoding="utf-8")) | numbers
    rounded = json.loads(json.dumps(data), parse_float=lambda text: round(float(text), 4))
    path.write_text(json.dumps(rounded, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    shipped.cache_clear()


def main() -> None:
    options = parser(__doc__, rows=None)
    options.add_argument("--small", default=SMALL, help="a second model, for the gate")
    arguments = options.parse_args()
    write(drift_level=drift.level(arguments.data))
    bench = Bench.open(arguments).keeping_reads()
    with bench.engine:
        write(**asyncio.run(similarity.weights(bench)))
        write(**similarity.pull(arguments.data))
        write(**asyncio.run(replies.weights(bench)))
        cases = asyncio.run(gate.cases(bench))
    small = argparse.Namespace(**vars(arguments) | {"model": arguments.small})
    bench = Bench.open(small).keeping_reads()
    with bench.engine:
        write(**gate.weights([cases, asyncio.run(gate.cases(bench))]))
    print(shipped().model_dump_json(indent=1))


if __name__ == "__main__":
    main()
