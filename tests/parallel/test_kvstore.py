"""The store in one process, and the sampler. The store's values are those of MXNet 1.9.1."""

import sys

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid._parallel import ranks
from tinyhybrid.gluon.data import ShardSampler


def full(value, device=0):
    return mx.nd.full((2,), value, ctx=mx.cpu(device))


def pulled(store, key):
    out = [full(0), full(0, 1)]
    store.pull(key, out=out)
    assert out[0].asnumpy().tolist() == out[1].asnumpy().tolist()
    return out[1].asnumpy()[0]


@pytest.fixture(params=["local", "device"])
def store(request):
    store = mx.kv.create(request.param)
    assert (store.type, store.rank, store.num_workers) == (request.param, 0, 1)
    store.init([3, "w"], [full(2), full(7)])
    return store


def test_a_push_replaces_the_value_by_the_sum(store):
    store.push(3, [full(1), full(3, 1)])
    assert (pulled(store, 3), pulled(store, "w")) == (4, 7)
    store.push([3, 3, "w"], [full(1), full(1), [full(4), full(5, 1)]])
    assert (pulled(store, 3), pulled(store, "w")) == (2, 9)


def test_pushpull_writes_to_out_or_else_to_the_values(store):
    values, out = [full(1), full(5, 1)], full(0)
    store.pushpull(3, values, out=out)
    assert [x[0].asscalar() for x in [*values, out]] == [1, 5, 6]
    store.pushpull(3, values)
    assert [x[0].asscalar() for x in values] == [6, 6]


def test_the_store_keeps_a_copy(store):
    value, out = mx.np.ones(2), mx.np.zeros(2)
    store.broadcast("new", value, out)
    value += 1
    assert (pulled(store, "new"), out.tolist()) == (1, [1, 1])


def test_with_an_optimiser_a_push_is_a_step(store):
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.25))
    store.push("w", [full(1, 1), full(3)])
    assert pulled(store, "w") == 6


def test_some_rows_can_be_pulled(store):
    store.init("table", mx.nd.ones((3, 2)).tostype("row_sparse"))
    store.push("table", [mx.nd.ones((3, 2), ctx=mx.cpu(i)).tostype("row_sparse") for i in (0, 1)])
    out = mx.nd.zeros((3, 2)).tostype("row_sparse")
    store.row_sparse_pull("table", out=out, row_ids=mx.nd.array([2, 0, 2]))
    assert (out.stype, out.asnumpy().tolist()) == ("row_sparse", [[2, 2], [0, 0], [2, 2]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kv: kv.init(3, full(1)), "only once"),
        (lambda kv: kv.push([3, 4], [full(1), full(1)]), "no key 4"),
        (lambda kv: kv.push([3, "w"], [full(1)]), "list of 2"),
        (lambda kv: kv.push(3, full(1).astype("float64")), "float64"),
        (lambda kv: kv.push(3.0, full(1)), "integer or a string"),
        (lambda kv: kv.pull(3), "out must be an array"),
        (lambda kv: kv.pushpull(3, full(1), out=mx.nd.ones(3)), "but out is"),
        (lambda kv: mx.kvstore.create("dist_async"), "no kvstore 'dist_async'"),
    ],
)
def test_a_bad_call_says_why_and_changes_nothing(store, call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(store)
    assert pulled(store, 3) == 2


def test_dist_sync_without_mpi4py_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(mx.MXNetError, match=r"(?s)mpi4py.*pip install .tinyhybrid\[mpi\]"):
        mx.gluon.Trainer([], "sgd", kvstore="dist_sync")


def test_small_arrays_share_buckets_of_one_dtype():
    third, large = ranks.BUCKET_BYTES // 12, ranks.BUCKET_BYTES
    arrays = [np.zeros(n, "float32") for n in (third, large, third, third, third)] + [np.zeros(1)]
    sizes = [[flat.size for flat in bucket] for bucket in ranks.buckets(arrays)]
    assert sizes == [[large], [third] * 3, [third], [1]]


@pytest.mark.parametrize(
    ("remainder", "expected"),
    [("discard", [[0, 3], [1, 4], [2, 5]]), ("pad", [[0, 3, 6], [1, 4, 0], [2, 5, 1]])],
)
def test_shards_are_equally_long(remainder, expected):
    shards = [ShardSampler(7, 3, i, shuffle=False, remainder=remainder) for i in range(3)]
    assert [list(shard) for shard in shards] == expected
    assert {len(shard) for shard in shards} == {len(expected[0])}


def test_shuffled_shards_cover_the_data_in_a_new_order_each_epoch():
    loaders = [
        mx.gluon.data.DataLoader(list(range(40)), 5, sampler=ShardSampler(40, 4, i))
        for i in range(4)
    ]
    first, second = (
        [int(x) for loader in loaders for batch in loader for x in batch.asnumpy()] for _ in "12"
    )
    assert sorted(first) == sorted(second) == list(range(40))
    assert first != second


@pytest.mark.parametrize("arguments", [(8, 2, 2), (8, 0, 0), (8, 2), (1, 2, 0), (-1, 1, 0)])
def test_impossible_shards_are_refused(arguments):
    with pytest.raises(ValueError, match=r"must be|too few"):
        ShardSampler(*arguments)
