"""Resumable benchmarks. Run one as a module: `python -m benchmarks.decisions --help`."""
