"""`mindspore.ops.composite`: functions of functions, and of several primitives."""
