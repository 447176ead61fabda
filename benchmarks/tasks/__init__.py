"""Whole tasks for an agent, beside the same model generating freely in its own format."""
