"""The argument checks that programs borrow from `mindspore._checkparam`."""

import pytest

import ms2torch as ms
from ms2torch._checkparam import Rel, Validator, args_type_check, twice
from ms2torch._extends import cell_attr_register


@args_type_check(int, mode=str)
def configure(size, **settings):
    return size, settings


@pytest.mark.parametrize(
    ("check", "good", "bad", "error"),
    [
        (Validator.check_positive_int, 3, 0, ValueError),
        (Validator.check_positive_int, 3, True, TypeError),
        (lambda x: Validator.check_float_range(x, 0, 1, Rel.INC_LEFT), 0.0, 1.0, ValueError),
        (
            lambda x: Validator.check_type_name("t", x, [ms.int8], "Op"),
            ms.int8,
            ms.int16,
            TypeError,
        ),
        (lambda x: Validator.check_isinstance("x", x, str), "a", 1, ValueError),
        (lambda x: twice(x), (2, 3), (1, 2, 3), TypeError),
        (lambda x: twice(x)[1], 4, 0.5, TypeError),
        (lambda x: configure(x)[0], None, "2", TypeError),
        (lambda x: configure(1, mode=x)[1]["mode"], "a", 1, TypeError),
    ],
)
def test_a_check_gives_the_value_or_names_it(check, good, bad, error):
    assert check(good) == good
    with pytest.raises(error, match=r"test_validation\.py"):
        check(bad)


def test_a_subclass_check_knows_the_families_of_dtypes():
    Validator.check_subclass("dtype", ms.float16, ms.dtype.number_type, "Op")
    with pytest.raises(TypeError, match="Op: 'dtype'"):
        Validator.check_subclass("dtype", ms.int32, ms.dtype.float_type, "Op")


@pytest.mark.parametrize("mark", [cell_attr_register, ms.lazy_inline(attrs=["size"])])
def test_a_cell_marked_for_the_compiler_is_made_as_usual(mark):
    class Marked(ms.nn.Cell):
        @mark
        def __init__(self, size):
            super().__init__()
            self.size = size

    assert Marked(size=3).size == 3
