import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    one,
)


def reverse_sequence(x, lengths, seq_dim, batch_dim=0):
    result = x.copy()
    for item, length in zip(
        np.moveaxis(result, (batch_dim, seq_dim), (0, 1)), lengths, strict=True
    ):
        item[:length] = item[:length][::-1].copy()
    return result


def phases(blocks):
    """The subscript of each offset within a block."""
    return [
        (..., *[slice(i, None, n) for i, n in zip(offset, blocks, strict=True)])
        for offset in np.ndindex(*blocks)
    ]


def from_space(x, blocks, axis, paddings=()):
    x = np.pad(x, [(0, 0)] * (x.ndim - len(paddings)) + list(paddings))
    return np.concatenate([x[phase] for phase in phases(blocks)], axis)


def to_space(x, blocks, axis, crops=()):
    parts = np.split(x, np.prod(blocks), axis)
    result = np.tile(parts[0], blocks)
    for phase, part in zip(phases(blocks), parts, strict=True):
        result[phase] = part
    return result[(..., *[slice(before, -after or None) for before, after in crops])]


MARGINS = ((1, 0), (0, 2))

CASES = [
    OpCase(
        "SpaceToBatchND",
        lambda x, block_shape, paddings: from_space(x, block_shape, 0, paddings),
        [
            Sample("image", floats(2, 2, 3, 1), block_shape=(2, 3), paddings=MARGINS),
            Sample("line", ints(2, 4), block_shape=[2], paddings=[[0, 0]]),
        ],
        errors=[
            Rejects(
                floats(1, 1, 2, 2),
                block_shape=2,
                paddings=MARGINS,
                raises=ValueError,
                match="no multiple",
            ),
            Rejects(block_shape=(2,), paddings=MARGINS, raises=ValueError, match="pair each"),
        ],
    ),
    OpCase(
        "BatchToSpaceND",
        lambda x, block_shape, crops: to_space(x, block_shape, 0, crops),
        [Sample("image", floats(12, 2, 2, 1), block_shape=(2, 3), crops=MARGINS)],
        errors=[
            Rejects(
                floats(4, 1, 1, 1),
                block_shape=2,
                crops=MARGINS,
                raises=ValueError,
                match="leave nothing",
            )
        ],
    ),
    OpCase(
        "SpaceToBatch",
        lambda x, block_size, paddings: from_space(x, (block_size,) * 2, 0, paddings),
        [Sample("image", floats(2, 1, 3, 2), block_size=2, paddings=MARGINS)],
    ),
    OpCase(
        "BatchToSpace",
        lambda x, block_size, crops: to_space(x, (block_size,) * 2, 0, crops),
        [Sample("image", floats(8, 1, 1, 2), block_size=2, crops=MARGINS)],
    ),
    OpCase(
        "SpaceToDepth",
        lambda x, block_size: from_space(x, (block_size,) * 2, 1),
        [
            Sample("image", floats(1, 3, 2, 4), block_size=2),
            Sample("one block", ints(1, 1, 2, 2), block_size=2),
        ],
        errors=[Rejects(block_size=1, raises=ValueError, match="block_size")],
    ),
    OpCase(
        "DepthToSpace",
        lambda x, block_size: to_space(x, (block_size,) * 2, 1),
        [Sample("image", floats(1, 8, 1, 2), block_size=2)],
        errors=[
            Rejects(floats(1, 6, 1, 1), block_size=2, raises=ValueError, match="no multiple of 4")
        ],
    ),
    OpCase(
        "ReverseV2",
        lambda x, axis: np.flip(x, axis),
        [
            Sample("two axes", floats(2, 3, 2), axis=[0, -2]),
            Sample("no axis", np.uint16([1, 2]), axis=()),
        ],
        errors=[Rejects(floats(2), axis=(0, -1), raises=ValueError, match="twice")],
    ),
    OpCase(
        "ReverseSequence",
        reverse_sequence,
        [
            Sample("time first", floats(4, 3, 2), np.int32([3, 0, 4]), seq_dim=0, batch_dim=1),
            Sample("batch first", ints(2, 3), np.int64([2, 3]), seq_dim=-1),
        ],
        errors=[
            Rejects(
                floats(1, 2), np.int32([3]), seq_dim=1, raises=RuntimeError, match="out of range"
            )
        ],
    ),
]


CASES += [
    one("Roll", np.roll, floats(2, 3), shift=1, axis=1),
    one(
        "Shift",
        lambda x, fill, periods: np.append(x[2:], [fill] * 2),
        *floats(1, 4),
        floats(),
        periods=-2,
    ),
]


CASES += [
    one("ops.channel_shuffle", lambda x, groups: x[:, [0, 2, 1, 3]], floats(1, 4, 2, 1), 2),
    one("mint.flip", np.flip, floats(2, 3), (0, 1)),
    one("ops.fliplr", np.fliplr, floats(2, 3)),
    one("ops.flipud", np.flipud, floats(2, 3)),
    OpCase(
        "mint.roll",
        np.roll,
        [Sample("flat", floats(2, 3), 2), Sample("along an axis", floats(2, 3), 1, 1)],
    ),
    one("ops.rot90", np.rot90, floats(2, 3), 3, (0, 1)),
]


CASES += [
    one(
        "BatchToSpaceNDV2",
        lambda x, *_: x.reshape(1, 1, 2, 2)[..., 1:].copy(),
        floats(4, 1, 1, 1),
        (2, 2),
        [[0, 0], [1, 0]],
    ),
]
