"""The parts of `Cell` that are not its tree and its call."""
