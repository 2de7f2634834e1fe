"""The automatic parallel modes with several processes. It is imported when one is set.

The program sees whole Tensors. A sharded one holds a DTensor and has no `_t`, and reading `_t`
gathers it, so code that knows nothing of this stays right.
"""
