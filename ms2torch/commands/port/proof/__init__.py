"""Runs of the project, for `--observe` and `--verify`."""
