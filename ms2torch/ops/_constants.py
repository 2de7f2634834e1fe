"""`mindspore.ops._constants`: the names of the graph compiler's own primitives."""

_NAMES = (
    "Gather MakeTuple ScalarAdd ScalarDiv ScalarFloor ScalarFloordiv ScalarMod ScalarMul ScalarPow "
    "ScalarSub ScalarTrunc ScalarUadd ScalarUsub TupleGetItem"
)
globals().update({f"k{name}": name for name in _NAMES.split()})
