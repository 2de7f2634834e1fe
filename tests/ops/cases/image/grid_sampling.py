import numpy as np

from tests.ops.harness import fixed, floats, no_gradient, one, slopes

GRID = floats(1, 2, 2, 2, low=-0.9, high=0.9)


def sampled(x, grid, **_):
    """Bilinear, with the corners aligned, as weights of the rows and the columns."""
    at = (grid[0] + 1) / 2 * (np.array(x.shape[:1:-1]) - 1)
    across, down = (np.maximum(1 - abs(at[..., i, None] - np.arange(3)), 0) for i in (0, 1))
    return np.einsum("ijh,ijw,nchw->ncij", down, across, x).astype(x.dtype)


def sampled_gradients(dy, x, grid, **_):
    return slopes(sampled, dy, x, grid)


CASES = [
    one("GridSampler2D", sampled, floats(1, 2, 3, 3), GRID, align_corners=True),
    one(
        "GridSampler2DGrad",
        sampled_gradients,
        *(floats(1, 2, 2, 2), floats(1, 2, 3, 3), GRID),
        grad=no_gradient,
        align_corners=True,
    ),
]


CORNERS = np.array([[[x, y, 1] for x in (-1, 1)] for y in (-1, 1)])


CASES += [
    one(
        "AffineGrid",
        lambda theta, *_, **__: np.einsum("hwk,njk->nhwj", CORNERS.astype(theta.dtype), theta),
        floats(1, 2, 3),
        (1, 1, 2, 2),
        align_corners=True,
    ),
    one("mint.nn.functional.grid_sample", sampled, floats(1, 2, 3, 3), GRID, align_corners=True),
]


def _attended(value, shape, offset, locations, weight):
    """Two levels of one row each, with the points inside them."""
    found = np.zeros((*weight.shape[:3], value.shape[3]), value.dtype)
    for item, query, head, level, point in np.ndindex(weight.shape):
        width, start = shape[2 * level + 1], offset[level]
        x, y = locations[item, query, head, level, point]
        shares = (1 - abs(x * width - 0.5 - np.arange(width))).clip(0) * (1 - abs(y - 0.5))
        row = value[item, start : start + width, head]
        found[item, query, head] += weight[item, query, head, level, point] * shares @ row
    return found.reshape(*weight.shape[:2], -1)


CASES += [
    fixed(
        "AffineGridGrad",
        lambda dy, _: np.einsum("nhwi,wj->nij", dy, np.float32([[-0.5, 0, 1], [0.5, 0, 1]])),
        *(floats(2, 1, 2, 2), (2, 1, 1, 2)),
    ),
    one(
        "MultiScaleDeformableAttn",
        _attended,
        *(floats(2, 5, 2, 2), (1, 3, 1, 2), (0, 3)),
        *(floats(2, 2, 2, 2, 1, 2, low=0, high=1), floats(2, 2, 2, 2, 1)),
    ),
]
