import numpy as np

from tests.ops.harness import floats, no_gradient, one, slopes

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
        "ops.affine_grid",
        lambda theta, *_: np.einsum("hwk,njk->nhwj", CORNERS.astype(theta.dtype), theta),
        floats(1, 2, 3),
        (1, 1, 2, 2),
        True,
    ),
    one("mint.nn.functional.grid_sample", sampled, floats(1, 2, 3, 3), GRID, align_corners=True),
]
