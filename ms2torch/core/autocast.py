"""Precision chosen operation by operation, as amp's level "auto" does."""

import enum
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.precision import cast_floats
from ms2torch.core.state import state
from ms2torch.core.wrapping import tensors_in
from ops_map.registry import Spec

__all__ = ["AmpLevel", "AmpStrategy", "create_amp_strategy"]

AmpLevel = enum.IntEnum("AmpLevel", "AmpO0 AmpO1 AmpO2 AmpO3 AmpAuto", start=0)
#: Names of primitives, each with the positions of the inputs to cast. None listed means all.
Listed = Iterable[tuple[str, Sequence[int]]]

HALVED = """
    Addbmm Addmm Addmv Baddbmm BatchMatMul BatchMatMulExt Conv2D Conv2DExt Conv2DTranspose Conv3D
    Conv3DExt Conv3DTranspose ConvTranspose2D Convolution Dense Einsum MatMul MatMulExt Mv PReLU
""".split()  # noqa: SIM905
WIDENED = """
    ACos Asin BCEWithLogitsLoss BatchNorm BatchNormExt Cdist Cosh CumProd CumSum CumsumExt Erfinv
    Exp Expm1 GroupNorm KLDivLoss L1LossExt LayerNorm LayerNormExt Log Log10 Log1p Log2 LogSoftmax
    LogSoftmaxExt MSELossExt MultiMarginLoss MultilabelMarginLoss NLLLoss NLLLoss2d Norm Pdist Pow
    ProdExt Reciprocal ReduceProd Renorm Rsqrt Sinh SmoothL1Loss SoftMarginLoss Softmax Softplus
    SoftplusExt SumExt Tan TripletMarginLoss
""".split()  # noqa: SIM905
PROMOTED = """
    AddN Addcdiv Addcmul BiasAdd Concat Cross Dot GridSampler2D GridSampler3D
""".split()  # noqa: SIM905
#: Operations of ours that are not named as the primitive which MindSpore runs for them.
_PRIMITIVE_OF = {
    "conv1d": "conv2d",
    "conv2dbackpropinput": "conv2dtranspose",
    "transposedconvolution": "conv2dtranspose",
    "linear": "dense",
    "cat": "concat",
    "gridsample": "gridsampler2d",
    "binarycrossentropywithlogits": "bcewithlogitsloss",
    "crossentropy": "nllloss",
    "mselossorl1loss": "mseloss",
}


def key_of(name: str) -> str:
    """A primitive, its `Ext` twin and the function of the same name are one entry."""
    key = name.removesuffix("Ext").lower().replace("_", "").replace(" ", "")
    return _PRIMITIVE_OF.get(key, key)


class AmpStrategy:
    """It stands in `state.precision`, so a Cell's own `to_float` takes its place inside that."""

    everything = False

    def __init__(
        self, level: AmpLevel, dtype: mstype.Type, white_list: Listed, black_list: Listed
    ) -> None:
        self._given = (level, dtype, list(white_list), list(black_list))
        self.dtype = dtype.torch
        #: For each operation, the dtype, or None for its inputs' widest, and the positions.
        self._casts: dict[str, tuple[torch.dtype | None, Sequence[int]]] = {}
        if level == AmpLevel.AmpAuto:
            self._casts |= {key_of(name): (None, ()) for name in PROMOTED}
        if level in (AmpLevel.AmpO2, AmpLevel.AmpAuto):
            self._casts |= {key_of(name): (torch.float32, at) for name, at in self._given[3]}
        if level in (AmpLevel.AmpO1, AmpLevel.AmpAuto):
            self._casts |= {key_of(name): (self.dtype, at) for name, at in self._given[2]}
        self._otherwise = (self.dtype, ()) if level in (AmpLevel.AmpO2, AmpLevel.AmpO3) else None

    def get_amp_level(self) -> AmpLevel:
        return self._given[0]

    def get_amp_dtype(self) -> mstype.Type:
        return self._given[1]

    def get_white_list(self) -> Listed:
        return self._given[2]

    def get_black_list(self) -> Listed:
        return self._given[3]

    def cast(self, spec: Spec, args: tuple[Any, ...]) -> tuple[Any, ...]:
        found = self._casts.get(key_of(spec.name), self._otherwise)
        if found is None:
            return args
        dtype, chosen = found
        if dtype is None:
            floats = [x._t.dtype for x in tensors_in(args) if x._t.is_floating_point()]
            dtype = functools.reduce(torch.promote_types, floats) if floats else torch.float32
        # A normalization keeps its scale and bias in the precision of its statistics.
        positions = (0,) if spec.written else chosen or spec.values
        return tuple([cast_floats(a, dtype) if i in positions else a for i, a in enumerate(args)])


create_amp_strategy = AmpStrategy


class Autocast:
    """A function that runs under a strategy."""

    def __init__(self, function: Callable[..., Any], strategy: AmpStrategy) -> None:
        self.function, self.strategy = function, strategy

    def __call__(self, *args: object, **kwargs: object) -> Any:
        before = state.precision
        if before is None or isinstance(before, AmpStrategy):
            state.precision = self.strategy
        try:
            return self.function(*args, **kwargs)
        finally:
            state.precision = before
