import colorsys

import numpy as np

from tests.ops.harness import floats, one, positives

CASES = [
    one(
        "AdjustContrastv2",
        lambda x, k: (x - x.mean((0, 1))) * k + x.mean((0, 1)),
        floats(2, 2, 3),
        2.0,
    ),
]


PIXELS = np.float32([[0.9, 0.2, 0.4], [0.1, 0.8, 0.3], [0.35, 0.15, 0.7]])


def by_pixel(function):
    return lambda x, *rest: np.array([function(*pixel, *rest) for pixel in x], x.dtype)


def turned(red, green, blue, delta):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + delta) % 1, saturation, value)


CASES += [
    one("RGBToHSV", by_pixel(colorsys.rgb_to_hsv), PIXELS),
    one("HSVToRGB", by_pixel(colorsys.hsv_to_rgb), PIXELS),
    one("AdjustHue", by_pixel(turned), PIXELS, np.float32(0.3)),
]


CASES += [
    one(
        "AdjustSaturation",
        lambda x, scale: x * scale + x.max(-1, keepdims=True) * (1 - scale),
        *(positives(2, 2, 3), np.float32(0.5)),
    )
]
