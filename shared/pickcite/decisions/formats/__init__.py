"""The files that classifiers are saved in. Every version that was released must keep loading."""
