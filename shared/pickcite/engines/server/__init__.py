"""Engines over HTTP: one module for each kind of server."""
