"""A Tensor's methods that change its shape or dtype, multiply it as a matrix, or fill it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hardware.residence import nearest
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.methods.generated import DeclaredMethods
from ms2torch.core.old_keywords import also
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map.arrays import creation, shapes
from ops_map.checks import as_ints, expect_device, is_device
from ops_map.dtypes import is_inexact
from ops_map.generations import means_old
from ops_map.linalg import contractions, factoring, products, solving

if TYPE_CHECKING:
    from ms2torch.core.hints import DTypeLike, Ints, Operand
    from ms2torch.core.tensor import Tensor


def given_sizes(given: tuple[Any, ...]) -> Any:
    """Sizes given one by one, or as one sequence."""
    if len(given) > 1 and isinstance(given[0], (tuple, list)):
        raise located(ValueError, f"pass sizes one by one or as one tuple, not as {given}.")
    return (
        given[0] if len(given) == 1 and isinstance(given[0], (tuple, list, TensorBase)) else given
    )


def _swaps_matrix(first: Any, second: Any) -> bool:
    """(1, 0) swaps under either meaning, and (0, 1) only under the new one."""
    if first % 2 == 0 and second % 2 == 1:
        return not (state.graph_meaning or means_old("transpose_pair"))
    return True


@also(other="dtype")
def _to_dtype(
    x: Any, dtype: DTypeLike | Tensor | None = None, non_blocking: bool = False, copy: bool = False
) -> Tensor:
    """All work is done in order, so `non_blocking` changes nothing."""
    dtype = dtype.dtype if isinstance(dtype, TensorBase) else dtype
    converted = x if dtype is None else x.astype(dtype)
    return converted.copy() if copy else converted


def _to_device(x: Any, device: str | None = None, *args: Any, **keywords: Any) -> Tensor:
    """Any accelerator's name stands for the one device that the program computes on."""
    expect_device(device)
    converted = _to_dtype(x, *args, **keywords)
    leaves = device is not None and device.upper() == "CPU" and not nearest(converted).is_cpu
    return converted.move_to("CPU") if leaves else converted


class TensorShapes(DeclaredMethods):
    __slots__ = ()

    @in_ops()
    def clone(self) -> Any:
        return call(shapes.identity, self)

    def contiguous(self) -> Any:
        return self if self._t.is_contiguous() else call(shapes.contiguous, self)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Tensor:
        """As in MindSpore, a Tensor that has the dtype already is not copied."""
        return call(shapes.cast, self, mstype.parse_dtype(dtype))

    def to(self, *args: Any, **keywords: Any) -> Tensor:
        """Takes a dtype, a Tensor for its dtype, or a device and a dtype."""
        is_placed = "device" in keywords or (args and (args[0] is None or is_device(args[0])))
        return (_to_device if is_placed else _to_dtype)(self, *args, **keywords)

    @in_ops()
    def type_as(self, other: Any) -> Tensor:
        return self.astype(other.dtype)

    def reshape(self, *shape: Ints) -> Tensor:
        return call(shapes.reshape, self, given_sizes(shape))

    def view(self, *shape: Ints, dtype: mstype.Type | None = None) -> Tensor:
        if dtype is not None:
            return call(shapes.reinterpret, self, *shape, dtype)
        if not shape:
            raise located(ValueError, "Tensor.view needs a shape.\nFor no axes, pass ().")
        if isinstance(shape[0], mstype.Type):
            return call(shapes.reinterpret, self, *shape)
        return call(shapes.reshape, self, given_sizes(shape))

    @in_ops("view_as")
    def reshape_as(self, other: Any) -> Tensor:
        return self.reshape(other.shape)

    view_as = reshape_as

    @in_ops()
    def ravel(self) -> Tensor:
        return self.reshape(-1)

    def resize(self, *new_shape: Ints) -> Any:
        return call(shapes.resize, self, given_sizes(new_shape)) if new_shape else self

    def flatten(self, *args: Any, order: str = "C", start_dim: int = 0, end_dim: int = -1) -> Any:
        """Positional arguments are the order, or else the first and the last axis."""
        if args and isinstance(args[0], str):
            (order,) = args
        elif args:
            start_dim, end_dim = (*args, end_dim) if len(args) == 1 else args
        if order not in ("C", "F"):
            kind = ValueError if isinstance(order, str) else TypeError
            raise located(kind, f"Tensor.flatten: 'order' must be 'C' or 'F', not {order!r}.")
        source = self.transpose() if order == "F" else self
        return call(shapes.merge_axes, source, start_dim, end_dim)

    @in_ops()
    def unsqueeze(self, dim: Any) -> Any:
        return self.expand_dims(dim)

    def squeeze(self, axis: Any = None, *more: Any, dim: Ints | None = None) -> Any:
        axis = dim if axis is None else (axis, *more) if more else axis
        squeezed = call(shapes.squeeze, self, axis=() if axis is None else axis)
        count = 0 if axis is None or not self._t.ndim else len(as_ints(axis, "axis"))
        if self._t.ndim - squeezed.ndim < count and means_old("squeeze"):
            raise located(
                ValueError,
                f"Tensor.squeeze: axis {axis} of shape {tuple(self._t.shape)} is not of size 1.",
            )
        return squeezed

    def broadcast_to(self, shape: Ints) -> Any:
        if not isinstance(shape, (tuple, list, TensorBase)):
            raise located(TypeError, f"broadcast_to: 'shape' must be a tuple, not {shape!r}.")
        return call(shapes.expand, self, shape)

    def expand(self, *size: Ints) -> Tensor:
        return self.broadcast_to(given_sizes(size))

    @in_ops()
    def expand_as(self, other: Any = None, *, x: Any = None) -> Tensor:
        return self.broadcast_to((x if other is None else other).shape)

    def transpose(self, *axes: Any, dim0: int | None = None, dim1: int | None = None) -> Tensor:
        """A permutation; two bare ints swap those axes, where they cannot be one."""
        if dim1 is not None:
            return call(shapes.swap_axes, self, *(axes or (dim0,)), dim1)
        rank = self._t.ndim
        if not axes or axes[0] is None:
            return call(shapes.transpose, self, tuple(range(rank - 1, -1, -1)))
        is_pair = len(axes) == 2 and isinstance(axes[0], int) and isinstance(axes[1], int)
        if is_pair and (rank != 2 or _swaps_matrix(*axes)):
            return self.swapaxes(*axes)
        return call(shapes.transpose, self, given_sizes(axes))

    @in_ops()
    def permute(self, *axis: Ints) -> Any:
        return call(shapes.transpose, self, given_sizes(axis))

    @in_ops()
    def swapaxes(
        self, axis0: int | None = None, axis1: int | None = None, axis2: int | None = None
    ) -> Tensor:
        """1.x names the two axes `axis1` and `axis2`."""
        first, second = (
            (axis1, axis2) if axis0 is None else (axis0, axis2 if axis1 is None else axis1)
        )
        return call(shapes.swap_axes, self, first, second)

    @in_ops()
    def swapdims(self, dim0: int, dim1: int) -> Tensor:
        return self.swapaxes(dim0, dim1)

    @in_ops("movedim moveaxis", first="x")
    def movedim(self, source: Ints, destination: Ints) -> Tensor:
        return call(shapes.move_axes, self, source, destination)

    moveaxis = movedim

    @in_ops()
    def t(self) -> Tensor:
        if self._t.ndim > 2:
            raise located(ValueError, f"t takes at most 2 axes, not shape {tuple(self._t.shape)}.")
        return self.transpose()

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def H(self) -> Tensor:
        return self.T.conj()

    @property
    def mH(self) -> Tensor:
        return self.adjoint()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-2, -1)

    @in_ops()
    def mm(self, mat2: Tensor) -> Tensor:
        return call(products.mat_mul, self, mat2)

    @in_ops(first="input_x")
    def bmm(self, mat2: Tensor) -> Tensor:
        return call(products.batch_mat_mul, self, mat2)

    def dot(self, other: Any) -> Tensor:
        return (
            self.matmul(other)
            if self._t.ndim == other.ndim == 1
            else call(contractions.dot, self, other)
        )

    @in_ops("outer ger")
    @also(x="vec2", x2="vec2")
    def outer(self, vec2: Tensor) -> Tensor:
        return call(contractions.outer, self, vec2)

    ger = outer

    @in_ops()
    def addmm(
        self: Any, mat1: Tensor, mat2: Tensor, *, beta: Operand = 1, alpha: Operand = 1
    ) -> Tensor:
        return self * beta + mat1.matmul(mat2) * alpha

    @in_ops()
    def addmv(self, mat: Tensor, vec: Tensor, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
        return self.addmm(mat, vec, beta=beta, alpha=alpha)

    @in_ops()
    def baddbmm(
        self, batch1: Tensor, batch2: Tensor, beta: Operand = 1, alpha: Operand = 1
    ) -> Tensor:
        return self.addmm(batch1, batch2, beta=beta, alpha=alpha)

    @in_ops(first="x")
    def addr(
        self: Any, vec1: Tensor, vec2: Tensor, beta: Operand = 1, alpha: Operand = 1
    ) -> Tensor:
        return self * beta + vec1.outer(vec2) * alpha

    @in_ops()
    def inverse(self) -> Tensor:
        return call(products.matrix_inverse, self)

    @in_ops("det matrix_determinant")
    def det(self) -> Tensor:
        return call(solving.determinant, self)

    matrix_determinant = det

    @in_ops()
    def svd(self, full_matrices: bool = False, compute_uv: bool = True) -> Any:
        found = call(factoring.singular_values_first, self, full_matrices=full_matrices)
        return found if compute_uv else found[0]

    def qr(self, some: bool = True) -> tuple[Tensor, Tensor]:
        return call(factoring.qr_ext, self, "reduced" if some else "complete")

    def new_empty(
        self, size: Ints, *, dtype: mstype.Type | None = None, device: str | None = None
    ) -> Tensor:
        return self.new_zeros(size, dtype)

    def new_full(
        self, size: Ints, fill_value: Operand, *, dtype: mstype.Type | None = None
    ) -> Tensor:
        return call(creation.full, dtype or self._t.dtype, size, fill_value)

    def new_zeros(self, size: Ints, dtype: mstype.Type | None = None) -> Tensor:
        return self.new_full(size, 0, dtype=dtype)

    def new_ones(self, size: Ints, dtype: mstype.Type | None = None) -> Tensor:
        return self.new_full(size, 1, dtype=dtype)

    def fill(self, value: Operand) -> Tensor:
        """A new Tensor: this one is unchanged. None stands for NaN."""
        if value is None and is_inexact(self._t.dtype):
            value = math.nan
        return self.new_full(tuple(self._t.shape), value)

    fills = fill

    def itemset(self: Any, *args: object) -> Any:
        """A new Tensor with one element replaced: this one is unchanged."""
        if not 1 <= len(args) <= 2:
            raise located(ValueError, "Tensor.itemset takes a value, or an index and a value.")
        if len(args) == 1 and (self._t.numel() != 1 or not isinstance(args[0], (int, float))):
            raise located(
                IndexError, "with no index, Tensor.itemset puts a number in a Tensor of size 1."
            )
        index = self._element(args[0]) if len(args) == 2 else (0,)
        changed = (self if len(index) == self.ndim else self.reshape(-1)).value()
        changed[index] = args[-1]
        return changed.reshape(self.shape)

    def _element(self, index: object) -> tuple[Any, ...]:
        """An index of one element: an int for each axis, or one that counts through them all."""
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if not isinstance(part, int):
                raise located(TypeError, f"an element's index must hold ints, not {index!r}.")
        if len(parts) not in (1, self._t.ndim):
            raise located(
                ValueError, f"{index} is no index of an element of shape {tuple(self._t.shape)}."
            )
        return parts

    # These come last, since in this class they hide the builtins of the same names.

    def type(self, dtype: mstype.Type | None = None) -> Any:
        return str(mstype.FROM_TORCH[self._t.dtype]) if dtype is None else self.astype(dtype)

    def half(self) -> Tensor:
        return self.astype(mstype.float16)

    def bfloat16(self) -> Any:
        return self.astype(mstype.bfloat16)

    def float(self) -> Tensor:
        return self.astype(mstype.float32)

    def double(self) -> Tensor:
        return self.astype(mstype.float64)

    def byte(self) -> Tensor:
        return self.astype(mstype.uint8)

    def short(self) -> Tensor:
        return self.astype(mstype.int16)

    def int(self) -> Tensor:
        return self.astype(mstype.int32)

    def long(self) -> Tensor:
        return self.astype(mstype.int64)

    def bool(self) -> Tensor:
        return self.astype(mstype.bool_)
