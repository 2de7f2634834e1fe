"""What an error points to, and what it offers."""

import contextlib

import pytest

import ms2torch as ms
from ms2torch.core.errors import is_users_file, nearest


def test_the_line_is_the_users_inside_the_standard_library():
    stack = contextlib.ExitStack()
    stack.callback(ms.set_context, mode=7)
    with pytest.raises(ValueError, match=r"test_errors\.py:\d+ in test_the_line") as caught:
        stack.close()
    assert "contextlib" not in str(caught.value)
    assert is_users_file(pytest.__file__)


@pytest.mark.parametrize(
    "name, want", [("conv2d", None), ("rond", "round"), ("Matmul", "matmul"), ("zebra", None)]
)
def test_only_a_near_name_is_offered(name, want):
    assert nearest(name, ["round", "matmul", "zeros", "concat"]) == want
