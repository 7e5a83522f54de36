"""Operators written in Python."""

import numpy as np
import pytest
from control.test_control_flow import Wrapped, both_modes

import tinyhybrid as mx
from tinyhybrid import autograd, nd


class Power(mx.operator.CustomOp):
    def __init__(self, exponent):
        self.exponent = exponent

    def forward(self, is_train, req, in_data, out_data, aux):
        self.x = in_data[0].asnumpy()
        if (self.x < 0).any():
            raise KeyError("no negatives")
        aux[0] += is_train
        self.assign(out_data[0], req[0], self.x**self.exponent)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        slope = self.exponent * self.x ** (self.exponent - 1)
        self.assign(in_grad[0], req[0], out_grad[0] * nd.array(slope))


@mx.operator.register("counted_power")
class PowerProp(mx.operator.CustomOpProp):
    def __init__(self, exponent):
        super().__init__()
        self.exponent = int(exponent)

    def list_auxiliary_states(self):
        return ["calls"]

    def create_operator(self, ctx, shapes, dtypes):
        return Power(self.exponent)


class Cube(autograd.Function):
    def forward(self, x):
        self.save_for_backward(x.copy())
        return nd.array(x.asnumpy() ** 3)

    def backward(self, dy):
        return dy * 3 * self.saved_tensors[0] ** 2


def custom_cube(x, calls=None):
    return nd.Custom(
        x, calls=nd.zeros(1) if calls is None else calls, exponent=3, op_type="counted_power"
    )


@both_modes
@pytest.mark.parametrize("in_a_loop", [False, True])
@pytest.mark.parametrize("cube", [custom_cube, Cube()], ids=["CustomOp", "Function"])
@pytest.mark.filterwarnings("error")
def test_each_call_has_its_own_backward_pass(cube, in_a_loop, hybridize):
    def model(x):
        if in_a_loop:
            return nd.contrib.foreach(lambda row, s: (cube(row + 1) * 2, s), x, [])[0]
        return cube(x + 1) * 2

    block, x = Wrapped(model, hybridize), nd.array([[0, 1], [2, 3]])
    x.attach_grad()
    for _ in range(3):
        with autograd.record():
            y = block(x) + block(x - x)
        y.backward()
        assert y.tolist() == [[4, 18], [56, 130]]
        assert x.grad.tolist() == [[6, 24], [54, 96]]


@both_modes
def test_auxiliary_states_are_written(hybridize):
    calls = nd.zeros(1)
    block = Wrapped(lambda x: custom_cube(x, calls), hybridize)
    for training in (True, False, True):
        with autograd.record(training):
            block(nd.ones(2))
    assert calls.asscalar() == 2


@both_modes
def test_an_exception_arrives_with_its_own_traceback(hybridize):
    with pytest.raises(KeyError, match="no negatives") as caught:
        Wrapped(custom_cube, hybridize)(nd.array([-1]))
    assert (
        caught.traceback[-1].name == "forward"
        and caught.traceback[-1].path.name == "test_custom.py"
    )


def test_a_gradient_of_the_wrong_shape_is_refused():
    class Broken(Cube):
        def backward(self, dy):
            return dy[:2]

    x = nd.array(np.arange(3))
    x.attach_grad()
    with autograd.record():
        y = Broken()(x)
    with pytest.raises(ValueError, match=r"\(2,\) for an input of \(3,\)"):
        y.backward()


def test_an_unknown_type_is_named():
    with pytest.raises(ValueError, match="'nothing'"):
        nd.Custom(nd.ones(1), op_type="nothing")
