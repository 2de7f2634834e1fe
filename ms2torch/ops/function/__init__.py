"""`mindspore.ops.function`. What needs no work on its arguments is in `generated.py`."""
