"""The package of helpers that a port is given."""
