"""One record for each operation. Every test of it, under each of its names, derives from that."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_seeds = itertools.count()


def reseed(seed):
    """Called before each family is loaded, so that its data does not depend on the others."""
    global _seeds
    _seeds = itertools.count(seed)


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32):
    return np.asarray(np.random.RandomState(next(_seeds)).uniform(low, high, shape), dtype)


def positives(*shape, dtype=np.float32):
    return floats(*shape, low=0.5, high=3.0, dtype=dtype)


def ints(*shape, low=-9, high=10, dtype=np.int32):
    return np.asarray(np.random.RandomState(next(_seeds)).randint(low, high, shape), dtype)


def bools(*shape):
    return np.asarray(floats(*shape) > 0)


class Sample:
    """Inputs, and attributes by keyword. Arrays become Tensors, or Parameters where written to."""

    def __init__(self, title, /, *inputs, check_grad=True, **attributes):
        self.title = title
        self.inputs = inputs
        self.attributes = attributes
        #: False where finite differences cannot work: at a kink, NaN or infinity.
        self.check_grad = check_grad


class Rejects:
    def __init__(self, *inputs, raises, match, **attributes):
        self.inputs = inputs
        self.attributes = attributes
        self.raises = raises
        self.match = match


@dataclass
class OpCase:
    #: A primitive, or for an operation that is none a function or method, such as `mint.cumsum`.
    name: str
    #: NumPy, never torch: `reference(*inputs, **attributes)`. It gives the exact dtype and shape.
    #: It updates the arrays of written inputs in place. None in its result is not compared.
    reference: Callable | None
    samples: Sequence[Sample]
    #: `grad(dy, *inputs, **attributes)`, with one item for each float array among the inputs, where
    #: the gradient is not the reference's finite difference.
    grad: Callable | None = None
    errors: Sequence[Rejects] = ()
    #: For a random op, in place of `reference`: `holds(result, *inputs, **attributes)`.
    holds: Callable | None = None
    #: Why the op must read its data, so that it breaks a graph and cannot run on `meta`.
    reads_data: str | None = None


def no_gradient(dy, *inputs, **attributes):
    return tuple(np.zeros_like(array) for array in float_arrays(inputs))


def arrays_in(value):
    if isinstance(value, (tuple, list)):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, (np.ndarray, np.generic)) else []


def float_arrays(value):
    return [array for array in arrays_in(value) if array.dtype.kind == "f"]


def map_arrays(function, value):
    if isinstance(value, (tuple, list)):
        return type(value)(map_arrays(function, item) for item in value)
    return function(np.asarray(value)) if isinstance(value, (np.ndarray, np.generic)) else value


def one(name, reference, *inputs, grad=None, reads_data=None, **attributes):
    """A record with a single sample."""
    return OpCase(
        name, reference, [Sample("plain", *inputs, **attributes)], grad, (), None, reads_data
    )


def slopes(function, dy, *arrays):
    """The gradient of `(function(*arrays) * dy).sum()` for each array, by central differences."""
    wide, found = [np.array(array, float) for array in arrays], []
    for array, given in zip(wide, arrays, strict=True):
        slope = np.zeros(array.shape)
        for index in np.ndindex(array.shape):
            for step in (1e-6, -1e-6):
                array[index] += step
                slope[index] += np.sum(function(*wide) * dy) / (2 * step)
                array[index] -= step
        found.append(slope.astype(given.dtype))
    return tuple(found)


def fixed(name, reference, *inputs, reads_data=None, **attributes):
    """Its gradient is torch's own, or there is none."""
    sample = Sample("plain", *inputs, check_grad=False, **attributes)
    return OpCase(name, reference, [sample], reads_data=reads_data)
