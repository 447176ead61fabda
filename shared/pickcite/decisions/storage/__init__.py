"""Saved classifiers: versioned JSON. Every version that was released must keep loading."""

from pickcite.decisions.storage.classifiers import FORMAT, VERSION, load, model_of, save

__all__ = ["FORMAT", "VERSION", "load", "model_of", "save"]
