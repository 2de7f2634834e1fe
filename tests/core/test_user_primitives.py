import numpy as np
import pytest

import ms2torch as ms
from ms2torch import ops
from ms2torch.core import notices
from ms2torch.ops import Primitive, PrimitiveWithInfer, prim_attr_register
from tests.support import assert_close, f32, rand, run


class Scale(Primitive):
    @prim_attr_register
    def __init__(self, by=2.0):
        pass

    def __call__(self, x):
        return x * self.by

    def get_bprop(self):
        return lambda x, out, dout: (dout + 10,)


def named(name, **attributes):
    """A primitive that a program declares, for a kernel that MindSpore has."""

    class Declared(PrimitiveWithInfer):
        @prim_attr_register
        def __init__(self):
            super().__init__(name)
            self.init_attrs = attributes
            for key, value in attributes.items():
                self.add_prim_attr(key, value)

    return Declared()


def test_its_own_call_and_gradient_are_used(execution):
    scale = Scale(3.0)
    assert_close(run(scale, f32([1, 2])), [3, 6])
    assert_close(ms.grad(lambda x: scale(x))(f32([1, 2])), [11, 11])


def test_a_kernel_is_found_by_name_and_takes_the_attributes(execution):
    assert_close(run(named("ReduceSum", keep_dims=True), f32([[1, 2]]), 1), [[3]])


@pytest.mark.parametrize(("mode", "columns"), [("full", 5), ("r", 5), ("economic", 3)])
def test_the_modes_of_qr(mode, columns):
    x = rand(0, 5, 3)
    q, r = named("QR", mode=mode)(x)
    assert (q.shape, r.shape) == ((5, columns), (columns, 3))
    assert_close(ops.matmul(q, r), np.asarray(x))


def test_an_attribute_survives_a_late_call_of_the_base_constructor():
    class Factor(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, mode):
            super().__init__(name="QR")

    assert Factor("full")(rand(0, 5, 3))[0].shape == (5, 5)


def test_an_attribute_that_the_kernel_lacks_is_reported():
    assert_close(named("Neg", twice=True)(f32([1])), [-1])
    assert "Neg has no attribute 'twice'" in "".join(notices.take_summary())


def test_a_primitive_with_no_kernel_is_refused():
    with pytest.raises(NotImplementedError, match="Unheard has no translation"):
        named("Unheard")(f32([1]))
