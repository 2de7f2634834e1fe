"""`mindspore._c_expression.typing`: the numbers that MindSpore's C++ gives to dtypes."""

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located

__all__ = ["type_id_to_type"]

_TYPES = {
    30: mstype.bool_,
    **dict(enumerate((mstype.int8, mstype.int16, mstype.int32, mstype.int64), 32)),
    **dict(enumerate((mstype.uint8, mstype.uint16, mstype.uint32, mstype.uint64), 37)),
    **dict(enumerate((mstype.float16, mstype.float32, mstype.float64, mstype.bfloat16), 42)),
}


def type_id_to_type(type_id: int) -> mstype.Type:
    """Higher numbers differ between releases."""
    if type_id not in _TYPES:
        raise located(ValueError, f"the type id {type_id!r} is not one of {list(_TYPES)}.")
    return _TYPES[type_id]
