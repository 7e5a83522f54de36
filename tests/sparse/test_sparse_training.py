import copy
import tracemalloc

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid._core.observe import Observer
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")
both_ways = pytest.mark.parametrize("hybridize", [False, True])


def network(sparse, hybridize=False, rows=6, ctx=None):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Embedding(rows, 4, sparse_grad=sparse), nn.Dense(2, in_units=4, flatten=False))
    net.initialize(mx.init.Uniform(1), ctx)
    net.hybridize(hybridize)
    return net


def train(net, trainer, *batches, array=nd.array):
    for batch in batches:
        with autograd.record():
            loss = (net(array(batch)) ** 2).sum()
        loss.backward()
        trainer.step(1)
    return net[0].weight.data()


@both_ways
@pytest.mark.parametrize("array", [nd.array, mx.np.array], ids=["nd", "np"])
def test_the_gradient_holds_the_rows_that_were_read(array, hybridize):
    nets = network(True, hybridize), network(False)
    for net in nets:
        net.setattr("grad_req", "add")
        for _ in range(2):
            with autograd.record():
                y = net(array([[4, 1], [4, 4]])).sum() + net(array([2])).sum()
            y.backward()
    found, expected = (net[0].weight.grad() for net in nets)
    assert found.indices.tolist() == [1, 2, 4]
    assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-5)
    nets[0].zero_grad()
    assert found.indices.size == 0
    assert copy.deepcopy(nets[0])[0].weight.grad().stype == "row_sparse"


@pytest.mark.parametrize(
    ("name", "options"),
    [("sgd", {"momentum": 0.9}), ("adam", {}), ("adagrad", {}), ("ftrl", {})],
)
def test_a_lazy_step_is_the_dense_one_on_the_rows_that_were_read(name, options):
    lazy, dense = network(True), network(False)
    before = lazy[0].weight.data().asnumpy()
    trainers = [
        gluon.Trainer(n.collect_params(), name, {"wd": 0.1, **options}) for n in (lazy, dense)
    ]
    found = train(lazy, trainers[0], [1, 3], [3, 1]).asnumpy()
    expected = train(dense, trainers[1], [1, 3], [3, 1]).asnumpy()
    assert_allclose(found[[1, 3]], expected[[1, 3]], rtol=1e-5, atol=1e-7)
    assert_array_equal(found[[0, 2, 4, 5]], before[[0, 2, 4, 5]])
    assert_array_equal(train(lazy, trainers[0], [0]).asnumpy()[1:], found[1:])


@pytest.mark.parametrize(
    ("name", "options"), [("sgd", {"momentum": 0.9, "lazy_update": False}), ("rmsprop", {})]
)
def test_any_other_step_is_the_dense_one(name, options):
    found, expected = (
        train(net, gluon.Trainer(net.collect_params(), name, {"wd": 0.1, **options}), [1], [2])
        for net in (network(True), network(False))
    )
    assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-5)


@both_ways
def test_a_step_allocates_nothing_of_the_tables_size(hybridize, monkeypatch):
    net = network(True, hybridize, rows=500_000)
    trainer = gluon.Trainer(net.collect_params(), "adam")
    train(net, trainer, [1, 2], [1, 2], [1, 2])
    sizes = []

    class Watcher(Observer):
        wants_values = False

        def op(self, op, inputs, attrs, outputs):
            sizes.extend(each.size for each in outputs if each.spec.stype == "default")

    tracemalloc.start()
    with mx._core.state.using(observers=(Watcher(),)):
        train(net, trainer, [7, 499_999])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000 and 0 < max(sizes) < 100


def test_a_table_that_is_also_used_densely_gets_the_whole_gradient():
    table = nd.ones((3, 2))
    table.attach_grad(stype="row_sparse")
    with autograd.record():
        options = {"input_dim": 3, "output_dim": 2, "sparse_grad": True}
        rows = [nd.Embedding(nd.array([2]), each, **options) for each in (table, table * 3)]
        y = sum(rows).sum() + table[0].sum()
    y.backward()
    assert (table.grad.indices.tolist(), table.grad.data.tolist()) == ([0, 2], [[1, 1], [4, 4]])


def test_gradients_from_several_devices_add_up_sparsely():
    devices = [mx.cpu(0), mx.cpu(1)]
    net, single = network(True, ctx=devices), network(True)
    with autograd.record():
        losses = [(net(nd.array([i], ctx)) ** 2).sum() for i, ctx in enumerate(devices)]
    autograd.backward(losses)
    gluon.Trainer(net.collect_params(), "sgd").step(1)
    expected = train(single, gluon.Trainer(single.collect_params(), "sgd"), [0, 1])
    assert net[0].weight.grad(devices[1]).indices.tolist() == [0, 1]
    assert_allclose(net[0].weight.data(devices[1]).asnumpy(), expected.asnumpy(), rtol=1e-5)


def test_a_row_sparse_parameter_is_read_by_rows():
    layer = gluon.contrib.nn.SparseEmbedding(5, 2, weight_initializer="ones")
    layer.initialize()
    with pytest.raises(RuntimeError, match="row_sparse_data"):
        layer.weight.data()
    ids = nd.array([3, 1, 3])
    with autograd.record():
        rows = layer.weight.row_sparse_data(ids)
        y = layer(ids) + nd.Embedding(ids, rows, input_dim=5, output_dim=2)
    y.backward()
    assert rows.indices.tolist() == layer.weight.grad().indices.tolist() == [1, 3]
    assert layer.weight.grad().data.tolist() == [[2, 2], [4, 4]]


@both_ways
def test_a_block_takes_a_csr_batch(hybridize):
    class Linear(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.w = gluon.Parameter("w", shape=(4, 1), init="ones", grad_stype="row_sparse")

        def hybrid_forward(self, F, x, w):
            return F.sparse.dot(x * 2, w)

    net = Linear()
    net.initialize()
    net.hybridize(hybridize)
    with autograd.record():
        y = net(nd.array([[0, 1, 0, 2], [0, 3, 0, 0]]).tostype("csr"))
    y.backward()
    assert (y.tolist(), net.w.grad().data.tolist()) == ([[6], [6]], [[8], [4]])


def test_an_update_operator_is_lazy_too():
    weight, velocity = nd.ones((3, 1)), nd.ones((3, 1)).tostype("row_sparse")
    grad = nd.sparse.row_sparse_array(([[2]], [1]), shape=(3, 1))
    nd.sgd_mom_update(weight, grad, velocity, lr=1, momentum=0.5, out=weight)
    assert (weight.tolist(), velocity.tolist()) == ([[1], [-0.5], [1]], [[1], [-1.5], [1]])


def test_the_ftrl_operator_leaves_alone_the_rows_without_a_gradient():
    weight, z, n = nd.ones((2, 1)), nd.zeros((2, 1)), nd.zeros((2, 1))
    grad = nd.sparse.row_sparse_array(([[3]], [1]), shape=(2, 1))
    nd.ftrl_update(weight, grad, z, n, lr=2, lamda1=0.5, out=weight)
    assert (weight.tolist(), z.tolist(), n.tolist()) == ([[1], [-0.5]], [[0], [1.5]], [[0], [9]])


def test_sparse_gradients_can_be_clipped():
    grad = nd.sparse.row_sparse_array(([[3, 4]], [1]), shape=(10**12, 2))
    assert gluon.utils.clip_global_norm([grad], 1) == pytest.approx(5)
    assert_allclose(grad.data.asnumpy(), [[0.6, 0.8]], rtol=1e-5)


@both_ways
def test_a_dense_layer_does_not_expand_a_csr_batch(hybridize):
    net = nn.Dense(1, weight_initializer="ones", bias_initializer="ones")
    net.initialize()
    net.hybridize(hybridize)
    with autograd.record():
        y = net(nd.array([[0, 1, 2], [0, 3, 0]]).tostype("csr"))
    y.backward()
    assert (y.tolist(), net.weight.grad().tolist()) == ([[4], [4]], [[0, 4, 2]])


def test_half_precision_tables_take_lazy_steps_too():
    net = nn.Embedding(3, 1, "float16", "ones", sparse_grad=True)
    net.initialize()
    with autograd.record():
        y = net(nd.array([1]))
    y.backward()
    gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.25, "wd": 1}).step(1)
    assert net.weight.data().tolist() == [[1], [0.5], [1]]
