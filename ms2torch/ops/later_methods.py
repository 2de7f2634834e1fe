"""The methods that 2.x gave a Tensor for the functions of `ops`. Importing this adds them."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.residence import disown
from ms2torch.core.tables import define
from ms2torch.core.tensor import Tensor
from ms2torch.core.tensor_updates import in_place
from ms2torch.ops import composites, generated, later_functions, namesakes, sparse_functions
from ops_map import indexing
from ops_map.checks import normalize_axis

_SAME_ARGUMENTS = """
    addbmm adjoint aminmax angle bincount bitwise_not cholesky cholesky_inverse cholesky_solve conj
    cov cross diagflat diagonal_scatter diff dsplit fliplr flipud float_power fold gcd geqrf
    heaviside histc hsplit i0 igamma igammac imag inner isneginf isposinf isreal lcm ldexp
    logaddexp2 logcumsumexp logdet lstsq lu_solve matrix_power msort mv mvlgamma nanmean nanmedian
    nanquantile nansum nextafter random_categorical eigvals orgqr ormqr positive quantile real
    renorm reverse_sequence rot90
    select_scatter signbit slice_scatter slogdet tensor_split unfold unique_consecutive vsplit
"""
_IN_PLACE = "fill_diagonal index_add index_copy index_put masked_scatter put"
_TORCH: dict[str, Any] = globals()
_TABLE = define(
    _TORCH,
    """
    kthvalue(self, k, dim=-1, keepdim=False); masked_scatter(self, mask, source)
    index_copy(self, dim, index, tensor); put(self, index, source, accumulate=False)
    unique(self, sorted=True, return_inverse=False, return_counts=False, dim=None)
    sum_to_size(self, *size) = Tensor.sum_to_size
    """,
)
define(
    _TORCH, "_index_add(x, dim, index, source, *, alpha=1) = index_add; _place(*given) = index_put"
)


class _Methods(Tensor):
    __slots__ = ()

    def index_add(self, *args: Any, **keywords: Any) -> Any:
        """`(indices, y, axis)` changes a Parameter, and `(dim, index, source)` makes a Tensor."""
        if "dim" in keywords or (args and isinstance(args[0], int)):
            return _TORCH["_index_add"](self, *args, **keywords)
        return later_functions.index_add(self, *args, **keywords)

    def index_put(self, indices: Any, values: Any, accumulate: bool = False) -> Any:
        return _TORCH["_place"](self, tuple(indices), values.astype(self.dtype), accumulate)

    def fill_diagonal(self, fill_value: float, wrap: bool = False) -> Any:
        rows, columns = self.shape[0], self.shape[1]
        step = sum([columns**axis for axis in range(self.ndim)])
        end = None if wrap or rows <= columns else columns * columns
        filled = self.reshape(-1).value()
        call(
            indexing.setitem,
            filled,
            slice(None, min(end or self.size, rows * step), step),
            fill_value,
        )
        return filled.reshape(self.shape)

    def qr(self, some: bool = True) -> Any:
        return vars(namesakes)["qr"](self, "reduced" if some else "complete")

    def log_matrix_determinant(self) -> Any:
        return vars(namesakes)["slogdet"](self)

    def multinomial(self, num_samples: int, replacement: bool = True, seed: Any = None) -> Any:
        return composites.multinomial(self, num_samples, replacement, seed)

    def uniform(self, from_: float = 0.0, to: float = 1.0, generator: Any = None) -> Any:
        return self.value().uniform_(from_, to, generator=generator)

    def log_normal(self, mean: float = 1.0, std: float = 2.0) -> Any:
        return self.value().normal_(mean, std).exp()

    def cauchy(self, median: float = 0.0, sigma: float = 1.0) -> Any:
        return generated.Cauchy(self.shape, median, sigma)().astype(self.dtype)

    def bernoulli(self, p: Any = 0.5, seed: int | None = None) -> Any:
        return composites.bernoulli(self, p, seed)

    def new_empty(self, size: Any, *, dtype: Any = None, device: Any = None) -> Any:
        return self.new_zeros(size, dtype)

    def stride(self, dim: int | None = None) -> Any:
        return (
            list(self._t.stride()) if dim is None else self._t.stride(normalize_axis(dim, self._t))
        )

    def storage_offset(self) -> Any:
        return self._t.storage_offset()

    def data_ptr(self) -> int:
        return disown(self).data_ptr()

    def is_signed(self) -> bool:
        return self._t.is_signed()

    @property
    def mH(self) -> Any:
        return self.adjoint()

    @property
    def H(self) -> Any:
        return self.T.conj()


def _add_methods() -> None:
    functions = vars(namesakes) | vars(later_functions)
    methods = {name: functions[name] for name in _SAME_ARGUMENTS.split()}
    methods |= {name: _TORCH[name] for name in _TABLE}
    methods |= {name: value for name, value in vars(_Methods).items() if name[0] != "_"}
    methods |= {f"{name}_": in_place(name) for name in _IN_PLACE.split()}
    methods |= {f"to_{k}": vars(sparse_functions)[f"dense_to_sparse_{k}"] for k in ("coo", "csr")}
    for name, method in methods.items():
        setattr(Tensor, name, method)


_add_methods()
