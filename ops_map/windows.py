"""Padding and layout rules that convolutions and pooling share."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

from torch import Tensor

from ops_map.checks import as_shape
from ops_map.signatures import Axes, Converter, Ints, non_negative, per_axis, whole

#: The padding before and after each spatial axis.
Padding: TypeAlias = list[tuple[int, int]]


def amounts(count: int) -> Converter:
    """`count` ints from 0 up, also given as one."""

    def convert(name: str, value: Any) -> tuple[int, ...]:
        given = (value,) * count if isinstance(value, int) else whole(name, value)
        if len(given) != count:
            raise ValueError(f"'{name}' must be an int or {count} ints, but is {value!r}.")
        return non_negative(name, given)

    return convert


Triple: TypeAlias = Annotated[int | Sequence[int], per_axis(3)]
#: Top, bottom, left, right.
FourSides: TypeAlias = Annotated[int | Sequence[int], amounts(4)]
#: Head, tail, top, bottom, left, right.
SixSides: TypeAlias = Annotated[int | Sequence[int], amounts(6)]
PadMode: TypeAlias = Literal["valid", "same", "pad"]
VolumeFormat: TypeAlias = Literal["NCDHW"]


def check_padding(pad_mode: str, pad: Sequence[int], **_: Any) -> None:
    if pad_mode.lower() != "pad" and any(pad):
        raise ValueError(
            f"a padding of {pad} was given with pad_mode={pad_mode!r}.\n"
            "Pass pad_mode='pad', or leave the padding at 0."
        )


def as_sizes(sizes: Ints, name: str, count: int) -> tuple[int, ...]:
    """An input that holds `count` positive sizes."""
    found = as_shape(sizes, name)
    if len(found) != count or 0 in found:
        raise ValueError(f"'{name}' must hold {count} positive ints, but is {found}.")
    return found


def channels_first(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(-1, 1) if data_format == "NHWC" else x


def restore_format(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(1, -1) if data_format == "NHWC" else x


def dilated(kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
    """How many cells a window spans along each axis."""
    return [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]


def window_padding(
    sizes: Sequence[int], spans: Any, strides: Any, pad_mode: str, sides: Any = None
) -> Padding:
    """'same' gives ceil(size / stride) outputs, and an odd cell goes after. Others use `sides`."""
    pairs = []
    same = pad_mode in ("same", "SAME")
    for axis, size in enumerate(sizes):
        span = spans[axis]
        if same:
            stride = strides[axis]
            total = span - 1 if stride == 1 else max(span - 1 - (size - 1) % stride, 0)
            pairs.append((total // 2, total - total // 2))
            continue
        before, after = (sides[2 * axis], sides[2 * axis + 1]) if sides else (0, 0)
        if size + before + after < span:
            raise ValueError(
                f"a window of {tuple(spans)} does not fit an input of size {tuple(sizes)}.\n"
                "Use a larger input, a smaller kernel or pad_mode='same'."
            )
        pairs.append((before, after))
    return pairs


def window_counts(sizes: Sequence[int], spans: Any, strides: Any, pairs: Padding) -> list[int]:
    return [
        (size + before + after - span) // stride + 1
        for size, span, stride, (before, after) in zip(sizes, spans, strides, pairs, strict=True)
    ]


def last_axis_first(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """The order in which torch's `pad` takes them."""
    return [amount for pair in reversed(pairs) for amount in pair]


def spatial_sizes(sizes: Axes, count: int) -> tuple[int, ...]:
    return (sizes,) * count if isinstance(sizes, int) else tuple(sizes)[-count:]
