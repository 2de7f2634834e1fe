"""The one table of calls whose meaning changed between MindSpore releases."""

from typing import NamedTuple

from ops_map.environment import environment
from ops_map.torch_private import at_trace_time


class Change(NamedTuple):
    call: str
    old: str
    new: str
    #: The first release with the new meaning.
    since: tuple[int, int]


CHANGES = {
    "default_mode": Change("no mode set", "graph mode", "PyNative mode", (2, 0)),
    "crossed_bounds": Change("clip_by_value(x, low, high), low > high", "low", "high", (2, 0)),
    "weak_scalars": Change("x * y, x / y with a wider 0-d y", "y's dtype", "x's dtype", (2, 8)),
    "python_float": Change("Tensor(1.5)", "float64", "float32", (1, 6)),
    "layer_init": Change("default weights", "normal(0.01)", "uniform by fan-in", (2, 1)),
    "truncated_normal": Change("TruncatedNormal(s)", "cut at 2s", "cut at 2", (2, 1)),
    "prelu_slope": Change("a negative slope in nn.PReLU", "0", "used as it is", (2, 0)),
    "int_division": Change("int / int", "int", "float32", (2, 3)),
    "max_with_axis": Change("x.max(1), x.min(1)", "values", "(values, indices)", (2, 5)),
    "transpose_pair": Change("x.transpose(0, 1)", "a permutation", "a swap", (2, 5)),
    "views": Change("a write to x[0] or x.reshape()", "x unchanged", "x changes", (2, 3)),
    "int_sum": Change("x.sum() of integers", "the input's dtype", "int64", (2, 3)),
    "bool_sum": Change("x.sum() of bools", "bool", "a count", (1, 5)),
    "argmax_dtype": Change("x.argmax()", "int32", "int64", (2, 0)),
    "index_dtype": Change("the index from ArgMaxWithValue", "int32", "int64", (2, 3)),
    "item": Change("x.item()", "a Tensor", "a Python number", (2, 3)),
    "scalar_size": Change("ops.size of a 0-d tensor", "0", "1", (2, 0)),
}


@at_trace_time
def _since(key: str) -> tuple[int, int]:
    return CHANGES[key].since


@at_trace_time
def _reached(key: str) -> bool:
    environment.on_two_meanings(key)
    return True


def is_before(key: str) -> bool:
    """Whether the program's release has the old meaning, where the two do not differ yet."""
    return environment.release < _since(key)


def means_old(key: str) -> bool:
    """Whether to use the old meaning. Ask only when the answer changes the result."""
    _reached(key)
    return is_before(key)
