"""The examples and the fits that come with the package. `benchmarks.fits` makes the fits."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel

from pickcite.verification.calibration import Calibration
from pickcite.verification.evidence import Picker


class Shipped(BaseModel):
    picker: Picker
    calibrations: dict[str, Calibration]
    """By the judges' models, with " + " between them."""


@cache
def shipped() -> Shipped:
    return Shipped.model_validate_json(files(__package__).joinpath("shipped.json").read_bytes())


@cache
def bundled(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))
