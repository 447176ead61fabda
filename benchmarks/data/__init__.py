"""Builds the benchmarks' data sets from their public sources."""
