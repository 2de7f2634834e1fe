"""Fake quantization of activations and weights, and its settings."""

import enum
import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import ReLU, ReLU6
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ops_map.signatures import NonNegativeInt

__all__ = ["ActQuant", "FakeQuantWithMinMaxObserver", "MulQuant", "QuantConfig", "TensorAddQuant"]


class _Width(enum.Enum):
    def __str__(self) -> str:
        return self.name

    @property
    def num_bits(self) -> int:
        return int(self.name[-1])

    @staticmethod
    def is_signed(dtype: "_Width") -> bool:
        return dtype.name.startswith("INT")

    @staticmethod
    def switch_signed(dtype: "_Width") -> "_Width":
        return type(dtype)[f"U{dtype.name}".removeprefix("UU")]


_WIDTHS = {f"{sign}INT{bits}": f"{sign}INT{bits}" for sign in ("", "U") for bits in range(2, 9)}
QuantDtype: Any = _Width("QuantDtype", _WIDTHS, module=__name__)  # type: ignore[call-arg]


class _Preset:
    """A class with some of its keywords chosen."""

    def __init__(self, make: Any, **keywords: Any) -> None:
        self.p = functools.partial(make, **keywords)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.p(*args, **keywords)

    def partial_init(self, **keywords: object) -> "_Preset":
        return _Preset(self.p, **keywords)


class FakeQuantWithMinMaxObserver(Cell):
    """Rounds to the levels of a range. In training the range follows the input, or is learned."""

    def __init__(
        self,
        min_init: float = -6,
        max_init: int = 6,
        ema: bool = False,
        ema_decay: float = 0.999,
        per_channel: bool = False,
        channel_axis: int = 1,
        num_channels: int = 1,
        quant_dtype: Any = QuantDtype.INT8,
        symmetric: bool = False,
        narrow_range: bool = False,
        quant_delay: int = 0,
        neg_trunc: bool = False,
        mode: str = "DEFAULT",
    ) -> None:
        super().__init__()
        self.mode = argument(self, "mode", mode, Literal["DEFAULT", "LEARNED_SCALE"])
        self.quant_delay = argument(self, "quant_delay", quant_delay, NonNegativeInt)
        self.quant_dtype, self.num_bits = quant_dtype, quant_dtype.num_bits
        self.ema, self.ema_decay = ema, ema_decay
        self.per_channel, self.channel_axis = per_channel, channel_axis
        self.num_channels = num_channels
        self.symmetric, self.narrow_range, self.neg_trunc = symmetric, narrow_range, neg_trunc
        low, high = self._range(min_init, max_init)
        axis = {"channel_axis": channel_axis} if per_channel else {}
        make: Any
        if self.mode == "DEFAULT":
            self.minq = Parameter(low, "quant_min", requires_grad=False)
            self.maxq = Parameter(high, "quant_max", requires_grad=False)
            follow: Any = P.MinMaxUpdatePerChannel if per_channel else P.MinMaxUpdatePerLayer
            self.ema_update = follow(ema=ema, ema_decay=ema_decay, **axis)
            make = P.FakeQuantPerChannel if per_channel else P.FakeQuantPerLayer
            levels = dict(num_bits=self.num_bits, symmetric=symmetric, narrow_range=narrow_range)  # noqa: C408
        else:
            if not symmetric or narrow_range == neg_trunc:
                raise located(
                    ValueError,
                    f"{self.cls_name}: LEARNED_SCALE needs symmetric=True, "
                    "and exactly one of narrow_range and neg_trunc.",
                )
            self.minq = Parameter(F.zeros_like(low) if neg_trunc else low, "minq")
            self.maxq = Parameter(high, "maxq")
            self.quant_max = Parameter(self._top_level(), "quant_max", requires_grad=False)
            learned = (P.FakeLearnedScaleQuantPerLayer, P.FakeLearnedScaleQuantPerChannel)
            make, levels = learned[bool(per_channel)], {"neg_trunc": neg_trunc}
        make = functools.partial(make, quant_delay=quant_delay, **levels, **axis)
        self.fake_quant_train = make(training=True)
        self.fake_quant_infer = make(training=context.get_context("device_target") == "Ascend")

    @classmethod
    def partial_init(cls, **keywords: object) -> _Preset:
        return _Preset(cls, **keywords)

    def _range(self, min_init: float, max_init: Any) -> list[Tensor]:
        self.min_init = argument(self, "min_init", min_init, int | float | list)
        self.max_init = argument(self, "max_init", max_init, int | float | list)
        count = self.num_channels if self.per_channel else 1
        ends = [end if isinstance(end, list) else [end] * count for end in (min_init, max_init)]
        if {len(end) for end in ends} != {count} or not np.less(ends[0], ends[1]).all():
            raise located(
                ValueError,
                f"{self.cls_name} needs {count} of 'min_init', each below its 'max_init', "
                f"not {min_init} and {max_init}.",
            )
        return [Tensor(end, mstype.float32) for end in ends]

    def _top_level(self) -> Tensor:
        return Tensor([2 ** (self.num_bits - (not self.neg_trunc)) - 1], mstype.float32)

    def reset(
        self, quant_dtype: Any = QuantDtype.INT8, min_init: float = -6, max_init: int = 6
    ) -> None:
        if self.mode != "LEARNED_SCALE":
            raise located(ValueError, f"{self.cls_name}: only LEARNED_SCALE can be reset.")
        self.quant_dtype, self.num_bits = quant_dtype, quant_dtype.num_bits
        low, high = self._range(0 if self.neg_trunc else min_init, max_init)
        self.minq.set_data(low)
        self.maxq.set_data(high)
        self.quant_max.set_data(self._top_level())

    def construct(self, x: Tensor) -> Tensor:
        quantize = self.fake_quant_train if self.training else self.fake_quant_infer
        if self.mode == "LEARNED_SCALE":
            if self.training and not self.neg_trunc:
                F.assign(self.minq, -self.maxq)
            return quantize(x, self.maxq, self.quant_max)
        if self.training:
            low, high = self.ema_update(x, self.minq, self.maxq)
            F.assign(self.minq, low)
            F.assign(self.maxq, high)
        return quantize(x, self.minq, self.maxq)


class QuantConfig(NamedTuple):
    weight: Any
    activation: Any


quant_config_default = QuantConfig(*[FakeQuantWithMinMaxObserver.partial_init()] * 2)


def create_quant_config(
    quant_observer: Sequence[Any] = (FakeQuantWithMinMaxObserver, FakeQuantWithMinMaxObserver),
    quant_delay: Sequence[int] = (0, 0),
    quant_dtype: Sequence[Any] = (QuantDtype.INT8, QuantDtype.INT8),
    per_channel: Sequence[bool] = (False, False),
    symmetric: Sequence[bool] = (False, False),
    narrow_range: Sequence[bool] = (False, False),
    mode: str = "DEFAULT",
) -> QuantConfig:
    """Each pair has the setting for weights, and then that for activations."""
    if per_channel[-1]:
        raise located(ValueError, "create_quant_config: activations cannot be 'per_channel'.")
    presets = [
        quant_observer[i].partial_init(
            quant_delay=quant_delay[i],
            quant_dtype=quant_dtype[i],
            per_channel=per_channel[i],
            symmetric=symmetric[i],
            narrow_range=narrow_range[i],
            mode=mode,
        )
        for i in (0, -1)
    ]
    return QuantConfig(*presets)


class ActQuant(Cell):
    def __init__(
        self,
        activation: Cell,
        ema: bool = False,
        ema_decay: float = 0.999,
        fake_before: bool = False,
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
    ) -> None:
        super().__init__()
        self.act = argument(self, "activation", activation, Cell)
        self.fake_before = argument(self, "fake_before", fake_before, bool)
        make = quant_config.activation.partial_init(
            min_init=-6, max_init=6, ema=ema, ema_decay=ema_decay, quant_dtype=quant_dtype
        )
        if fake_before:
            self.fake_quant_act_before = make()
        preset = make.p.keywords
        self.neg_trunc = preset.get("mode") == "LEARNED_SCALE" and type(activation) in (ReLU, ReLU6)
        self.narrow_range = not self.neg_trunc and preset.get("narrow_range", False)
        self.fake_quant_act = make(neg_trunc=self.neg_trunc, narrow_range=self.narrow_range)

    def construct(self, x: Tensor) -> Tensor:
        x = self.fake_quant_act_before(x) if self.fake_before else x
        return self.fake_quant_act(self.act(x))

    def get_origin(self) -> Cell:
        return self.act


class _QuantizedResult(Cell):
    def __init__(
        self,
        ema_decay: float = 0.999,
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
    ) -> None:
        super().__init__()
        self.fake_quant_act = quant_config.activation(
            min_init=-6, max_init=6, ema=True, ema_decay=ema_decay, quant_dtype=quant_dtype
        )


class TensorAddQuant(_QuantizedResult):
    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self.fake_quant_act(F.add(x1, x2))


class MulQuant(_QuantizedResult):
    def construct(self, x1: Tensor, x2: Tensor) -> Any:
        return self.fake_quant_act(F.mul(x1, x2))
