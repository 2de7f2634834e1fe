import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints, one
from tests.ops.sliding import windows


def image_patches(x, ksizes, strides, rates, padding="valid"):
    found = windows(x, ksizes[2:], strides[2:], padding, dilation=rates[2:])
    return np.concatenate([found[..., i, j] for i, j in np.ndindex(*ksizes[2:])], 1)


def im2col(x, kernel_size, pad_mode="valid", pad=0, stride=1, dilation=1):
    found = windows(x, kernel_size, stride, pad_mode, pad, dilation)
    if (pad_mode, stride, dilation) == ("valid", 1, 1):
        return np.einsum("nchwij->ncijhw", found).reshape(*x.shape[:2], kernel_size**2, -1)
    return np.einsum("nchwij->cijnhw", found)


def patches(title, x, size, stride, rate, **attributes):
    sizes = {"ksizes": size, "strides": stride, "rates": rate}
    return Sample(title, x, **{name: [1, 1, n, n] for name, n in sizes.items()}, **attributes)


CASES = [
    OpCase(
        "ExtractImagePatches",
        image_patches,
        [
            patches("same", floats(1, 2, 3, 4), 2, 2, 1, padding="same"),
            patches("dilated", ints(2, 2, 3, 4, low=0, dtype=np.uint16), 2, 1, 2),
            patches("single cells", floats(1, 2, 2, 2), 1, 1, 1),
        ],
        errors=[
            Rejects(
                floats(1, 1, 2, 2), ksizes=2, strides=1, rates=2, raises=ValueError, match="not fit"
            )
        ],
    ),
    OpCase(
        "Im2Col",
        im2col,
        [
            Sample(
                "padded", floats(2, 2, 2, 3), kernel_size=(2, 3), pad_mode="pad", pad=1, stride=2
            ),
            Sample("the form of 2.x", floats(1, 2, 3, 3), kernel_size=2),
        ],
    ),
]


CASES += [
    one(
        "ops.fold",
        lambda x, *_, stride: x.reshape(1, 1, 2, 2, 2).swapaxes(-1, -2).reshape(1, 1, 2, 4),
        floats(1, 4, 2),
        (2, 4),
        2,
        stride=2,
    ),
    one(
        "ops.unfold",
        lambda x, size, stride: x.reshape(1, 2, 2, 2).swapaxes(-1, -2).reshape(1, 4, 2),
        floats(1, 1, 2, 4),
        2,
        stride=2,
    ),
]
