"""mint's layers that have no Parameters. Each passes its arguments to a function, by name."""

from typing import Any

from ms2torch.core.cell import Cell
from ms2torch.core.tables import evaluate, rows
from ms2torch.mint import layer_functions

_LAYERS = """
    AdaptiveAvgPool1d(output_size); AdaptiveAvgPool2d(output_size); AdaptiveAvgPool3d(output_size)
    AdaptiveMaxPool1d(output_size, return_indices=False); Flatten(start_dim=1, end_dim=-1)
    AdaptiveMaxPool2d(output_size, return_indices=False); PixelShuffle(upscale_factor)
    AvgPool1d(kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)
    AvgPool2d(kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True,
        divisor_override=None)
    AvgPool3d(kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True,
        divisor_override=None)
    MaxPool2d(kernel_size=1, stride=None, padding=0, dilation=1, return_indices=False,
        ceil_mode=False)
    MaxUnpool2d(kernel_size, stride=None, padding=0); Softmax(dim=None); LogSoftmax(dim=None)
    Fold(output_size, kernel_size, dilation=1, padding=0, stride=1); GELU(approximate="none")
    Unfold(kernel_size, dilation=1, padding=0, stride=1); ELU(alpha=1.0, inplace=False); GLU(dim=-1)
    Upsample(size=None, scale_factor=None, mode="nearest", align_corners=None,
        recompute_scale_factor=None)
    UpsamplingNearest2d(size=None, scale_factor=None) = interpolate
    UpsamplingBilinear2d(size=None, scale_factor=None) = interpolate
    ReLU(); ReLU6(inplace=False); SELU(); SiLU(inplace=False); Mish(); Tanh(); Sigmoid()
    LogSigmoid(); Hardsigmoid(); Hardswish(); Hardshrink(lambd=0.5); Softshrink(lambd=0.5)
    Hardtanh(min_val=-1.0, max_val=1.0, inplace=False); Threshold(threshold, value, inplace=False)
    Dropout(p=0.5, inplace=False); Dropout2d(p=0.5, inplace=False)
    L1Loss(reduction="mean"); MSELoss(reduction="mean"); SmoothL1Loss(reduction="mean", beta=1.0)
    SoftMarginLoss(reduction="mean"); KLDivLoss(reduction="mean", log_target=False) = kl_div
    BCELoss(weight=None, reduction="mean") = binary_cross_entropy
    BCEWithLogitsLoss(weight=None, reduction="mean",
        pos_weight=None) = binary_cross_entropy_with_logits
    CrossEntropyLoss(weight=None, ignore_index=-100, reduction="mean",
        label_smoothing=0.0) = cross_entropy
    NLLLoss(weight=None, ignore_index=-100, reduction="mean")
    CosineEmbeddingLoss(margin=0.0, reduction="mean")
"""
_FIXED = {"UpsamplingBilinear2d": {"mode": "bilinear", "align_corners": True}}
_FUNCTIONS = vars(layer_functions)


class _Plain(Cell):
    _function: str
    _names: tuple[str, ...]
    _fixed: dict[str, Any]

    def _keep(self, *values: Any) -> None:
        super().__init__()
        for name, value in zip(self._names, values, strict=True):
            setattr(self, name, value)

    def construct(self, *inputs: Any, **keywords: Any) -> Any:
        keywords.update({name: getattr(self, name) for name in self._names})
        if self._function.startswith("dropout"):
            keywords["training"] = self.training
        if self._function == "max_unpool2d" and len(inputs) == 3:
            keywords["output_size"] = inputs[-1]
            inputs = inputs[:2]
        return _FUNCTIONS[self._function](*inputs, **keywords, **self._fixed)

    def extend_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._names)


class Identity(Cell):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input


class _Pad(Cell):
    _sides: int
    _mode = "constant"
    value: Any = None

    def __init__(self, padding: Any) -> None:
        super().__init__()
        self.padding = (padding,) * self._sides if isinstance(padding, int) else padding

    def construct(self, input: Any) -> Any:
        return _FUNCTIONS["pad"](input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = value


def _define() -> list[str]:
    by_letters = {
        name.replace("_", ""): name for name in layer_functions.__all__ if name[-1] != "_"
    }
    sources, made = [], {}
    for row in rows(_LAYERS):
        names = tuple(name for group in row.names for name in group)
        sources.append(
            f"class {row.name}(_Plain):\n"
            f"    _function = {row.source or by_letters[row.name.lower()]!r}\n"
            f"    _names, _fixed = {names}, {_FIXED.get(row.name, {})}\n"
            f"    def __init__(self, {row.parameters}): self._keep({', '.join(names)})\n"
        )
    evaluate("".join(sources), globals())
    modes = {"Constant": "constant", "Zero": "constant", "Reflection": "reflect"}
    for kind, mode in {**modes, "Replication": "replicate"}.items():
        for rank in (1, 2, 3):
            name, base = f"{kind}Pad{rank}d", _ConstantPad if kind == "Constant" else _Pad
            made[name] = type(name, (base,), {"_sides": 2 * rank, "_mode": mode})
    globals().update(made)
    return ["Identity", *made, *[row.name for row in rows(_LAYERS)]]


__all__ = _define()
