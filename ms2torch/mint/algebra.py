"""`mint.linalg`."""

from ms2torch.core.tables import define

_TABLE = """
    inv(input); matrix_norm(A, ord="fro", dim=(-2, -1), keepdim=False, *, dtype=None)
    norm(A, ord=None, dim=None, keepdim=False, *, dtype=None); qr(A, mode="reduced")
    vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)
"""
__all__ = define(globals(), _TABLE, home="linalg")
