"""Fits the picker of evidence and one model's calibrations, and writes them into the package."""

import asyncio
import json
from importlib.resources import files
from pathlib import Path

from benchmarks.fits.evidence import fit_picker
from benchmarks.fits.support import fit_judges
from benchmarks.harness import parser, read_lines
from benchmarks.judges import SETS, engine_judge, entailment_judge
from pickcite.verification.calibration import Calibration
from pickcite.verification.entailment import DEFAULT
from pickcite.verification.examples import name_of
from pickcite.verification.protocol import Role
from pickcite.verification.shipped import Shipped, shipped


def alone(calibration: Calibration, role: Role) -> Calibration:
    scales, own = calibration.scales.items(), {role, "wording"}
    return Calibration(scales={name: one for name, one in scales if {*name.split()[1:]} <= own})


def write(fits: Shipped) -> None:
    path = Path(str(files("pickcite.verification") / "shipped.json"))
    data = fits.model_dump(mode="json", exclude_defaults=True)
    path.write_text(json.dumps(data, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    shipped.cache_clear()


def main() -> None:
    options = parser(__doc__, rows=None)
    options.add_argument("--entailment", default=DEFAULT)
    arguments = options.parse_args()
    picker = fit_picker(read_lines(arguments.data / "wice" / "calibration.jsonl"))
    write(shipped().model_copy(update={"picker": picker}))
    judges = [
        entailment_judge(arguments.entailment, arguments.results),
        engine_judge(arguments.model, arguments.results, arguments.quantization),
    ]
    both = asyncio.run(fit_judges(judges, arguments.data, SETS))
    fits = {name_of([judge]): alone(both, judge.role) for judge in judges} | {name_of(judges): both}
    write(Shipped(picker=picker, calibrations=shipped().calibrations | fits))
    print(both.model_dump_json(indent=1))


if __name__ == "__main__":
    main()
