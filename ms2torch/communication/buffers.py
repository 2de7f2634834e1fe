"""Checks of the Tensors that a collective reads and fills.

A back end takes them for plain memory, so one of another shape or dtype could be filled wrongly
with no error, or leave the other processes waiting.
"""

from collections.abc import Sequence

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor


def expect_tensors(owner: str, name: str, given: Sequence[Tensor]) -> None:
    for tensor in argument(owner, name, given, list | tuple):
        argument(owner, name, tensor, Tensor)


def expect_one_each(owner: str, parts: Sequence[Tensor], like: Tensor, count: int | None) -> None:
    """`count` is the size of the group, or None in a process whose list is not read."""
    expect_tensors(owner, "the list", parts)
    kinds = {(part.shape, part.dtype) for part in parts}
    wanted = argument(owner, "tensor", like, Tensor).shape, like.dtype
    if len(kinds) > 1 or (count is not None and (len(parts), kinds) != (count, {wanted})):
        found = ", ".join(f"{part.dtype}{list(part.shape)}" for part in parts)
        each = f"a {like.dtype}{list(like.shape)} for each process"
        raise located(TypeError, f"{owner}: the list must hold {each}, but holds [{found}].")


def expect_one_dtype(owner: str, *tensors: Tensor) -> None:
    expect_tensors(owner, "tensor", tensors)
    if len(dtypes := {str(tensor.dtype) for tensor in tensors}) > 1:
        found = " and ".join(sorted(dtypes))
        raise located(ValueError, f"{owner}: the Tensors must have one dtype, but are {found}.")


def expect_whole(owner: str, whole: Tensor, part: Tensor, count: int) -> None:
    """`whole` is `count` parts, joined along the first axis or stacked."""
    expect_one_dtype(owner, whole, part)
    rows, *rest = part.shape or (1,)
    if whole.shape not in ((count * rows, *rest), (count, *part.shape)):
        raise located(
            ValueError, f"{owner}: shape {whole.shape} is not {count} parts of shape {part.shape}."
        )
