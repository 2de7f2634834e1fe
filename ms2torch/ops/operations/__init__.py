"""The primitives that are written by hand. The others are in `ops/generated`."""
