"""The fits that come with the package. `benchmarks.fits` makes them."""

from functools import cache
from importlib.resources import files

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
