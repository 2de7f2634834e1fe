"""A Tensor's methods that change its shape or dtype, multiply it as a matrix, or fill it.

Each is a spelling of `ops_map` functions. The other families are in `tensor_*.py`.
"""

import math
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ms2torch.core.tensor_elementwise import TensorElementwise
from ms2torch.core.tensor_reductions import TensorReductions
from ms2torch.core.tensor_selection import TensorSelection
from ms2torch.core.wrapping import TensorBase
from ops_map import composed, creation, linear_algebra, picking, shapes
from ops_map.checks import as_ints
from ops_map.dtypes import is_inexact
from ops_map.generations import means_old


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


class TensorMethods(TensorElementwise, TensorReductions, TensorSelection):
    __slots__ = ()

    def copy(self) -> Any:
        return call(shapes.identity, self)

    def clone(self) -> Any:
        return call(shapes.identity, self)

    def value(self) -> Any:
        return call(shapes.identity, self)

    def detach(self) -> Any:
        return call(shapes.stop_gradient, self)

    def contiguous(self) -> Any:
        return self if self._t.is_contiguous() else call(picking.contiguous, self)

    def astype(self, dtype: Any, copy: Any = True) -> Any:
        """As in MindSpore, a Tensor that has the dtype already is not copied."""
        return call(shapes.cast, self, mstype.parse_dtype(dtype))

    def to(self, dtype: Any) -> Any:
        return self.type_as(dtype) if isinstance(dtype, TensorBase) else self.astype(dtype)

    def type_as(self, other: Any) -> Any:
        return self.astype(other.dtype)

    def reshape(self, *shape: Any) -> Any:
        return call(shapes.reshape, self, given_sizes(shape))

    def view(self, *shape: Any) -> Any:
        if not shape:
            raise located(ValueError, "Tensor.view needs a shape.\nFor no axes, pass ().")
        if isinstance(shape[0], mstype.Type):
            return call(picking.reinterpret, self, *shape)
        return call(shapes.reshape, self, given_sizes(shape))

    def reshape_as(self, other: Any) -> Any:
        return self.reshape(other.shape)

    view_as = reshape_as

    def ravel(self) -> Any:
        return self.reshape(-1)

    def resize(self, *new_shape: Any) -> Any:
        return call(picking.resize, self, given_sizes(new_shape)) if new_shape else self

    def flatten(self, *args: Any, order: Any = "C", start_dim: Any = 0, end_dim: Any = -1) -> Any:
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

    def expand_dims(self, axis: Any) -> Any:
        return call(shapes.expand_dims, self, axis)

    def unsqueeze(self, dim: Any) -> Any:
        return self.expand_dims(dim)

    def squeeze(self, axis: Any = None, *more: Any, dim: Any = None) -> Any:
        axis = dim if axis is None else (axis, *more) if more else axis
        squeezed = call(shapes.squeeze, self, axis=() if axis is None else axis)
        count = 0 if axis is None or not self._t.ndim else len(as_ints(axis, "axis"))
        if self._t.ndim - squeezed.ndim < count and means_old("squeeze"):
            raise located(
                ValueError,
                f"Tensor.squeeze: axis {axis} of shape {tuple(self._t.shape)} is not of size 1.",
            )
        return squeezed

    def broadcast_to(self, shape: Any) -> Any:
        if not isinstance(shape, (tuple, list, TensorBase)):
            raise located(TypeError, f"broadcast_to: 'shape' must be a tuple, not {shape!r}.")
        return call(picking.expand, self, shape)

    def expand(self, *size: Any) -> Any:
        return self.broadcast_to(given_sizes(size))

    def expand_as(self, other: Any = None, *, x: Any = None) -> Any:
        return self.broadcast_to((x if other is None else other).shape)

    def transpose(self, *axes: Any) -> Any:
        """A permutation; two bare ints swap those axes, where they cannot be one."""
        rank = self._t.ndim
        if not axes or axes[0] is None:
            return call(shapes.transpose, self, tuple(range(rank - 1, -1, -1)))
        is_pair = len(axes) == 2 and isinstance(axes[0], int) and isinstance(axes[1], int)
        if is_pair and (rank != 2 or _swaps_matrix(*axes)):
            return self.swapaxes(*axes)
        return call(shapes.transpose, self, given_sizes(axes))

    def permute(self, *axis: Any) -> Any:
        return call(shapes.transpose, self, given_sizes(axis))

    def swapaxes(self, axis0: Any = None, axis1: Any = None, axis2: Any = None) -> Any:
        """1.x names the two axes `axis1` and `axis2`."""
        return call(shapes.swap_axes, self, axis1, axis2 if axis0 is None else axis0)

    def swapdims(self, dim0: Any, dim1: Any) -> Any:
        return self.swapaxes(dim0, dim1)

    def movedim(self, source: Any, destination: Any) -> Any:
        return call(picking.move_axes, self, source, destination)

    moveaxis = movedim

    def t(self) -> Any:
        if self._t.ndim > 2:
            raise located(ValueError, f"t takes at most 2 axes, not shape {tuple(self._t.shape)}.")
        return self.transpose()

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-2, -1)

    def matmul(self, tensor2: Any) -> Any:
        return call(linear_algebra.matmul, self, tensor2)

    def mm(self, mat2: Any) -> Any:
        return call(linear_algebra.mat_mul, self, mat2)

    def bmm(self, mat2: Any) -> Any:
        return call(linear_algebra.batch_mat_mul, self, mat2)

    def dot(self, other: Any) -> Any:
        return (
            self.matmul(other)
            if self._t.ndim == other.ndim == 1
            else call(composed.dot, self, other)
        )

    def outer(self, vec2: Any) -> Any:
        return call(composed.outer, self, vec2)

    ger = outer

    def addmm(self: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
        return self * beta + mat1.matmul(mat2) * alpha

    def addmv(self, mat: Any, vec: Any, beta: Any = 1, alpha: Any = 1) -> Any:
        return self.addmm(mat, vec, beta=beta, alpha=alpha)

    def baddbmm(self, batch1: Any, batch2: Any, beta: Any = 1, alpha: Any = 1) -> Any:
        return self.addmm(batch1, batch2, beta=beta, alpha=alpha)

    def addr(self: Any, vec1: Any, vec2: Any, beta: Any = 1, alpha: Any = 1) -> Any:
        return self * beta + vec1.outer(vec2) * alpha

    def inverse(self) -> Any:
        return call(linear_algebra.matrix_inverse, self)

    def det(self) -> Any:
        return call(composed.determinant, self)

    matrix_determinant = det

    def svd(self, full_matrices: Any = False, compute_uv: Any = True) -> Any:
        found = call(composed.svd, self, full_matrices=full_matrices)
        return found if compute_uv else found[0]

    def new_full(self, size: Any, fill_value: Any, *, dtype: Any = None) -> Any:
        return call(creation.full, dtype or self._t.dtype, size, fill_value)

    def new_zeros(self, size: Any, dtype: Any = None) -> Any:
        return self.new_full(size, 0, dtype=dtype)

    def new_ones(self, size: Any, dtype: Any = None) -> Any:
        return self.new_full(size, 1, dtype=dtype)

    def fill(self, value: Any) -> Any:
        """A new Tensor: this one is unchanged. None stands for NaN."""
        if value is None and is_inexact(self._t.dtype):
            value = math.nan
        return self.new_full(tuple(self._t.shape), value)

    fills = fill

    def itemset(self: Any, *args: Any) -> Any:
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

    def _element(self, index: Any) -> tuple[Any, ...]:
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

    def type(self, dtype: Any = None) -> Any:
        return str(mstype.FROM_TORCH[self._t.dtype]) if dtype is None else self.astype(dtype)

    def half(self) -> Any:
        return self.astype(mstype.float16)

    def bfloat16(self) -> Any:
        return self.astype(mstype.bfloat16)

    def float(self) -> Any:
        return self.astype(mstype.float32)

    def double(self) -> Any:
        return self.astype(mstype.float64)

    def byte(self) -> Any:
        return self.astype(mstype.uint8)

    def short(self) -> Any:
        return self.astype(mstype.int16)

    def int(self) -> Any:
        return self.astype(mstype.int32)

    def long(self) -> Any:
        return self.astype(mstype.int64)

    def bool(self) -> Any:
        return self.astype(mstype.bool_)
