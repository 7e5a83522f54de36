import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import nd, sym

A, B = sym.var("a"), sym.var("b")


def test_gradient_requests():
    args = {"a": nd.array([1, 2]), "b": nd.array([3, 4]), "c": nd.array([5, 6])}
    grads = {name: nd.ones(2) for name in args}
    requests = {"a": "write", "b": "add"}
    executor = (A * B + sym.var("c")).bind(mx.cpu(), args, grads, requests)
    assert executor.forward(is_train=True)[0].tolist() == [8, 14]
    for _ in range(2):
        executor.backward(nd.array([1, 10]))
    assert [grad.tolist() for grad in grads.values()] == [[3, 40], [3, 41], [1, 1]]


def test_blocked_and_repeated_variables():
    executor = (sym.var("a") * sym.var("a") + sym.BlockGrad(B)).simple_bind(a=(1,), b=(1,))
    executor.grad_dict["b"][:] = 9
    executor.forward(a=np.array([3.0]))
    executor.backward()
    assert (executor.grad_dict["a"].tolist(), executor.grad_dict["b"].tolist()) == ([6], [0])


def test_bound_arrays_are_live_and_outputs_are_not_their_memory():
    a = nd.ones(2)
    executor = sym.Group([A, A * 2]).bind(mx.cpu(), [a])
    first = executor.forward()
    a[:] = 5
    assert [y.tolist() for y in (*first, *executor.forward())] == [[1, 1], [2, 2], [5, 5], [10, 10]]


def test_outputs_taken_early_are_filled():
    executor = (A + 1).simple_bind(mx.cpu(), a=(2,))
    (output,) = executor.outputs
    executor.forward()
    assert output.tolist() == [1, 1]


def test_states_change_only_in_training():
    executor = sym.BatchNorm(A, momentum=0.5, name="bn").simple_bind(mx.cpu(), a=(2, 1))
    for is_train, expected in ((False, 0), (True, 1.5)):
        executor.forward(is_train, a=nd.array([[2], [4]]))
        assert executor.aux_dict["bn_moving_mean"].tolist() == [expected]


def test_dropout_in_a_loop_follows_the_mode():
    rows, _ = sym.contrib.foreach(lambda x, s: (sym.Dropout(x, p=0.5), s), A, [])
    executor = rows.bind(mx.cpu(), [nd.ones((2, 100))])
    assert set(executor.forward(False)[0].asnumpy().flat) == {1}
    assert set(executor.forward(True)[0].asnumpy().flat) == {0, 2}


def test_reshape_shares_the_weights():
    net = sym.FullyConnected(A, num_hidden=2, name="fc")
    executor = net.simple_bind(mx.cpu(), a=(5, 4), type_dict={"a": "float64"})
    smaller = executor.reshape(a=(3, 4))
    executor.arg_dict["fc_weight"][:] = executor.arg_dict["a"][:] = 1
    np.testing.assert_array_equal(smaller.forward()[0].asnumpy(), np.full((3, 2), 4.0), strict=True)
    with pytest.raises(mx.MXNetError, match="allow_up_sizing"):
        executor.reshape(a=(6, 4))
    other = net.simple_bind(
        a=(1, 4), type_dict={"a": "float64"}, shared_exec=executor, shared_arg_names=["fc_bias"]
    )
    assert other.arg_dict["fc_bias"] is executor.arg_dict["fc_bias"]


def test_zeros_take_their_batch_size_from_the_data():
    state = sym.FullyConnected(sym.zeros((0, 3)), num_hidden=3, name="h")
    net = sym.fromjson(sym.elemwise_add(A, state).tojson())
    for size in (2, 5):
        (y,) = net.eval(a=nd.ones((size, 3)), h_weight=nd.ones((3, 3)), h_bias=nd.ones(3))
        assert y.tolist() == [[2] * 3] * size


def test_monitor_sees_each_result():
    seen = {}
    executor = sym.exp(sym.relu(A, name="r"), name="e").bind(mx.cpu(), [nd.array([-1])])
    executor.set_monitor_callback(lambda name, array: seen.update({name: array.tolist()}))
    executor.forward()
    assert seen == {"r_output": [0], "e_output": [1]}


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda y: y.bind(mx.cpu(), {"a": nd.ones(2)}), "no array for 'b'"),
        (lambda y: y.bind(mx.cpu(), [nd.ones(2)]), "list for 'a', 'b'"),
        (lambda y: y.bind(mx.cpu(), [nd.ones(2), np.ones(2)]), "must be an array"),
        (lambda y: y.bind(mx.cpu(), [nd.ones(2), nd.ones(3)]), r"\(2,\).*\(3,\)"),
        (lambda y: y.simple_bind(mx.cpu()), "cannot infer the shape of 'a', 'b'"),
        (lambda y: y.simple_bind(a=(2,), grad_req="all"), "grad_req must be"),
        (lambda y: y.simple_bind(a=(2,)).backward(), "forward before backward"),
        (lambda y: y.simple_bind(a=(2,)).forward(c=nd.ones(2)), "'c' is not among"),
        (lambda y: y.simple_bind(a=(2,)).forward(a=nd.ones(3)), "bound with the shape"),
    ],
)
def test_bad_bindings(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake(A * B)


def test_a_range_takes_its_length_from_the_data():
    x = sym.var("x")
    steps = sym.arange(2, step=0.1, infer_range=True)
    net = sym.load_json(sym.elemwise_add(x, steps).tojson())
    for size in (1, 3):
        assert net.eval(x=nd.ones(size))[0].tolist() == pytest.approx([3, 3.1, 3.2][:size])
    with pytest.raises(mx.MXNetError, match="nothing decides"):
        steps.eval()


def test_a_published_rnn_starts_from_zeros_of_any_batch_size():
    start = sym.zeros((1, 0, 3))
    net = sym.RNN(A, B, start, start, state_size=3, num_layers=1, mode="lstm")
    block = mx.gluon.SymbolBlock(sym.fromjson(net.tojson()), A)
    block.initialize(mx.init.Uniform(1))
    for size in (2, 5):
        x, zeros = nd.ones((4, size, 2)), nd.zeros((1, size, 3))
        y = block(x)
        weights = block.params["b"].data()
        expected = nd.RNN(x, weights, zeros, zeros, state_size=3, num_layers=1, mode="lstm")
        np.testing.assert_allclose(y.asnumpy(), expected.asnumpy(), rtol=1e-5, strict=True)


def test_no_gradient_flows_back_from_batch_statistics():
    _, mean, scale = sym.BatchNorm(A, output_mean_var=True)
    executor = (mean + scale).simple_bind(a=(2, 1))
    executor.forward(is_train=True, a=nd.array([[2], [4]]))
    executor.backward()
    assert executor.grad_dict["a"].tolist() == [[0], [0]]
