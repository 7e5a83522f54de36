import gc
import threading
import weakref

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, nd


def leaf(values, grad_req="write"):
    x = nd.array(values)
    x.attach_grad(grad_req)
    return x


@pytest.mark.parametrize("grad_req, expected", [("write", [2, 4]), ("add", [4, 8])])
def test_gradients_go_into_the_existing_array(grad_req, expected):
    x = leaf([1, 2], grad_req)
    grad = x.grad
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
    assert grad.tolist() == expected and y.grad is None


def test_a_tape_of_100000_operations_is_walked_and_dropped():
    x = leaf([0.0])
    for differentiate in (True, False):
        with autograd.record():
            y = x
            for _ in range(100_000):
                y = y + x
        if differentiate:
            y.backward()
        del y
    assert x.grad.tolist() == [100_001]


def test_third_derivative():
    x = leaf([0.5])
    with autograd.record():
        y = nd.sin(x)
        for _ in range(2):
            (y,) = autograd.grad(y, x, create_graph=True)
    y.backward()
    assert x.grad.asscalar() == pytest.approx(-np.cos(0.5))


def test_modes_nest_and_belong_to_one_thread():
    def modes():
        return autograd.is_recording(), autograd.is_training()

    seen = []
    with autograd.record():
        thread = threading.Thread(target=lambda: seen.append(modes()))
        thread.start()
        thread.join()
        for scope in (autograd.pause, autograd.predict_mode, autograd.train_mode):
            with scope():
                seen.append(modes())
    assert seen == [(False, False), (False, False), (True, False), (True, True)]
    assert modes() == (False, False)


def test_paused_and_detached_values_are_constants():
    x = leaf([3])
    with autograd.record():
        with autograd.pause():
            constant = x * 2
        y = constant * x + x.detach() * x
    y.backward()
    assert x.grad.tolist() == [9]


def test_a_freed_trunk_raises_but_is_a_constant_to_later_work():
    x = leaf([2])
    with autograd.record():
        trunk = x * x
        first, second = trunk * 2, trunk * 3
    first.backward()
    for head in (first, second):
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            head.backward()
    with autograd.record():
        later = trunk * x
    later.backward()
    assert x.grad.tolist() == [4]


def test_an_overwritten_value_raises_only_if_a_gradient_needs_it():
    x, other = leaf([1, 2]), nd.array([3, 4])
    with autograd.record():
        total, product = x + other, x * other
    other[0:1][:] = 0  # through a view
    total.backward()
    with pytest.raises(mx.MXNetError, match=r"multiply.*overwritten"):
        product.backward()


def test_writing_to_the_tape_while_recording_is_refused():
    x = leaf([1, 2])
    with autograd.record():
        fresh = nd.zeros(2)
        fresh[0] = 5
        with pytest.raises(mx.MXNetError, match="in-place"):
            fresh[:] = x
        with pytest.raises(mx.MXNetError, match="in-place"):
            x += 1
    assert (x.tolist(), fresh.tolist()) == ([1, 2], [5, 0])


def test_returned_gradients_share_no_memory():
    x, y, head = leaf([1]), leaf([2]), nd.array([5])
    with autograd.record():
        z = x + y
    dx, dy = autograd.grad(z, [x, y], head)
    dx += 1
    assert (dx.tolist(), dy.tolist(), head.tolist(), x.grad.tolist()) == ([6], [5], [5], [0])


def test_a_dropped_tape_is_freed_without_the_cycle_collector():
    x = leaf([1, 2])
    gc.disable()
    try:
        with autograd.record():
            hidden = nd.exp(x)
            y = hidden * hidden
        storage = weakref.ref(hidden._tensor.data)
        del hidden, y
        assert storage() is None
    finally:
        gc.enable()


def test_mistakes_are_explained():
    x = leaf([1, 2])
    with pytest.raises(mx.MXNetError, match=r"autograd\.record"):
        (x * 2).backward()
    with autograd.record():
        y = x * 2
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        y.backward(nd.ones(3))
    with pytest.raises(mx.MXNetError, match="attach_grad"):
        autograd.grad(y, nd.ones(2))


def test_grad_gives_a_list_even_for_one_variable():
    x = nd.array([1, 2])
    x.attach_grad()
    with autograd.record():
        y = x * x
    assert autograd.grad(y, x)[0].tolist() == [2, 4]


def test_a_large_gradient_starts_at_zero_and_adds_up():
    x = mx.nd.ones((300, 301))
    x.attach_grad("add")
    assert not x.grad.asnumpy().any()
    for _ in range(2):
        with mx.autograd.record():
            y = 3 * x
        y.backward()
    assert (x.grad[1:].asnumpy() == 6).all()
