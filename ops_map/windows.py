"""Padding and layout rules that convolutions and pooling share."""

from collections.abc import Sequence

from torch import Tensor


def channels_first(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(-1, 1) if data_format == "NHWC" else x


def restore_format(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(1, -1) if data_format == "NHWC" else x


def same_padding(
    sizes: Sequence[int], spans: Sequence[int], strides: Sequence[int]
) -> list[tuple[int, int]]:
    """Padding (before, after) that gives ceil(size / stride) outputs. An odd cell goes after."""
    pairs = []
    for size, span, stride in zip(sizes, spans, strides, strict=True):
        total = span - 1 if stride == 1 else max(span - 1 - (size - 1) % stride, 0)
        pairs.append((total // 2, total - total // 2))
    return pairs


def last_axis_first(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """The order in which torch's `pad` takes them."""
    return [amount for pair in reversed(pairs) for amount in pair]


def expect_window_fits(
    sizes: Sequence[int], spans: Sequence[int], pairs: Sequence[tuple[int, int]]
) -> None:
    for size, span, (before, after) in zip(sizes, spans, pairs, strict=True):
        if size + before + after < span:
            raise ValueError(
                f"a window of {tuple(spans)} does not fit an input of size {tuple(sizes)}.\n"
                "Use a larger input, a smaller kernel or pad_mode='same'."
            )
