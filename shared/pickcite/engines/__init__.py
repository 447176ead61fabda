"""Engines render, read label probabilities and generate."""

from pickcite.engines.base import Engine
from pickcite.engines.loading import connect, load
from pickcite.engines.requests import Delta, Read, Reading, Sampling, Scheduling, Usage

__all__ = [
    "Delta",
    "Engine",
    "Read",
    "Reading",
    "Sampling",
    "Scheduling",
    "Usage",
    "connect",
    "load",
]
