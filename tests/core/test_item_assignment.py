"""`x[i] = v` in a graph gives x a new value. The answers are MindSpore 2.10's."""

import pytest

import ms2torch as ms
from ms2torch.options import options
from tests.support import Call, assert_whole, f32, plain


def second_name(x):
    y = x
    x[0] = 9
    return x, y


def kept_in_a_list(x):
    seen = []
    for i in range(2):
        x[i] = 9
        seen.append(x)
    return seen[0], seen[1]


def _fill(x):
    x[0] = 9
    return x


def in_a_helper(x):
    return _fill(x), x


def augmented(x):
    y = x
    x[0] += 8
    return x, y


def chained(x):
    x = y = x.reshape(1, 2)
    x[0][0] = 9
    return x[0], y[0]


def item_of_a_list(x):
    rows = [x, x]
    for i in range(1):
        rows[i][0] = 9
    return rows[0], rows[1]


def two_targets(x):
    y = x
    x[0], y[1] = 9, 2
    return x, y


def seen_by_a_closure(x):
    y = x
    x[0] = 9

    def read():
        return x

    return read(), y


CASES = [second_name, in_a_helper, augmented, chained, item_of_a_list, two_targets]


@pytest.fixture(autouse=True)
def graph_mode(execution):
    ms.set_context(mode=ms.GRAPH_MODE)


@pytest.mark.parametrize("function", [*CASES, seen_by_a_closure, kept_in_a_list])
def test_other_names_keep_the_old_value(function, execution):
    cell = Call(function)
    second = [9, 9] if function is kept_in_a_list else [1, 2]
    assert plain(cell(f32([1, 2]))) == ([9, 2], second)
    if execution == "captured":
        assert_whole(cell)


def test_the_gradient_reaches_the_old_value():
    gradient = ms.grad(Call(lambda x: sum(second_name(x))))
    assert plain(gradient(f32([1, 2]))) == [1, 2]


def test_a_constant_is_the_same_on_the_next_call():
    class Masked(ms.nn.Cell):
        def __init__(self):
            super().__init__()
            self.mask = f32([0, 0])

        def construct(self, x):
            mask = self.mask
            mask[0] += x[0]
            return mask

    cell = Masked()
    assert [plain(cell(f32([3]))) for _ in range(2)] == [[3, 0], [3, 0]]


def test_a_parameter_is_written():
    weight = ms.Parameter(f32([1, 2]))
    Call(_fill)(weight)
    assert plain(weight) == [9, 2]


def augmented_name(x):
    y = x
    x += 1
    return y


@pytest.mark.parametrize("api, want", [("2.7", [1, 2]), ("2.8", [2, 3])])
def test_augmented_assignment_is_in_place_from_2_8(api, want):
    options.update(api=api)
    x = f32([1, 2])
    assert plain(Call(augmented_name)(x)) == plain(x) == want
    assert plain(ms.grad(Call(lambda x: augmented_name(x) * x))(f32([1, 2]))) == [
        2 * v for v in want
    ]
