"""Load, faults and sizes that the engine must bear. Each check asserts, and returns its figures."""
