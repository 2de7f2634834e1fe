"""Checkpoints with a file for each rank, and the strategy that says how they were cut."""
