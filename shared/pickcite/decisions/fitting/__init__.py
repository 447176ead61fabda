"""A classifier as a pool of signals, and learning their weights from labelled examples."""
