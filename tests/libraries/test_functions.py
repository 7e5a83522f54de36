"""The modules and operators that GluonCV, GluonTS and GluonNLP import, without those libraries."""

import hashlib
import io
import os
import pickle
import subprocess
import sys
import types
import zipfile
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid.gluon.model_zoo import model_store


@pytest.mark.parametrize("before", ["", "tinyhybrid.cpu()"])
def test_under_the_alias_the_libraries_imports_work_and_only_they_load_the_modules(before):
    code = f"""
import sys, tinyhybrid
{before}
own = tinyhybrid.__version__
tinyhybrid.alias_mxnet()
import mxnet as mx
assert mx.__version__ == "1.9.1" != own == tinyhybrid._VERSION
assert isinstance(mx.nd.ones(1), mx.gluon.tensor_types)
assert mx.Context.__module__ == "mxnet.context"  # which GluonTS writes in its files
block = mx.gluon.nn.HybridLambda(lambda F, x: x.as_in_context(block.place))
block.hybridize()
for block.place in mx.cpu(1), mx.cpu(2):
    assert block(mx.nd.ones(1)).context == block.place
for F in mx.nd, mx.sym:
    assert "box_encode" in vars(F.contrib) and "box_decode" in vars(F.contrib)
rare = "contrib registry gluon.contrib.cnn gluon.model_zoo.model_store".split()
assert not [name for name in rare if "tinyhybrid." + name in sys.modules]
from mxnet import registry
from mxnet.contrib import amp
from mxnet.contrib.amp import amp as inner
from mxnet.contrib.ndarray import box_nms
from mxnet.gluon.contrib.cnn import ModulatedDeformableConvolution
from mxnet.gluon.data.dataloader import ForkingPickler, _as_in_context, _MultiWorkerIter
from mxnet.gluon.model_zoo import model_store
from mxnet.image.image import _get_interp_method
from mxnet.metric import ndarray
assert inner._amp_initialized is False and ndarray is mx.nd and box_nms is mx.nd.contrib.box_nms
"""
    environment = {**os.environ, "PYTHONPATH": str(Path(mx.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_registry_makes_classes_from_every_form_of_their_names():
    class Shape:
        def __init__(self, size=0):
            self.size = size

    register, alias, create = (
        getattr(mx.registry, f"get_{kind}_func")(Shape, "shape")
        for kind in ("register", "alias", "create")
    )

    @alias("Box")
    @register
    class Square(Shape):
        pass

    assert mx.registry.get_registry(Shape) == {"square": Square, "box": Square}
    made = [create("BOX", 2), create(shape="square", size=2), create({"shape": "box", "size": 2})]
    made += [create('["box", {"size": 2}]'), create('{"shape": "box", "size": 2}')]
    assert [(type(each), each.size) for each in made] == [(Square, 2)] * 5
    assert create(made[0]) is made[0]
    with pytest.warns(UserWarning, match="takes the place"):
        register(Shape, "box")
    for call, message in [
        (lambda: create("disc"), "no shape 'disc'; there are box, square"),
        (lambda: create(made[0], 1), "made already"),
        (lambda: create('["box"]'), "not of the form"),
        (lambda: register(int), "not a subclass of Shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert mx.registry.get_registry(mx.init.Initializer)["xavier"] is mx.init.Xavier
    assert mx.registry.get_registry(mx.metric.EvalMetric)["acc"] is mx.metric.Accuracy


def test_a_mixed_precision_loop_takes_the_full_precision_step():
    amp, net = mx.contrib.amp, gluon.nn.Dense(1, in_units=1, use_bias=False)
    with pytest.warns(UserWarning, match="no automatic mixed precision"):
        amp.init()
    net.initialize("ones")
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.25})
    amp.init_trainer(trainer)
    with mx.autograd.record(), amp.scale_loss(net(nd.array([[2]])), trainer) as scaled:
        mx.autograd.backward(scaled)
    amp.unscale(trainer)
    trainer.step(1)
    assert net.weight.data() == 0.5
    net.cast("float16")
    with pytest.raises(NotImplementedError, match="is float16"):
        amp.init_trainer(trainer)


def test_registered_weights_are_fetched_once_and_never_kept_if_damaged(tmp_path, monkeypatch):
    checksum, asked = hashlib.sha1(b"good").hexdigest(), []
    name, contents = f"net-{checksum[:8]}", [b"bad", b"good"]

    def download(url, folder):
        asked.append(url)
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as packed:
            packed.writestr(f"{name}.params", contents.pop(0))
        return archive

    monkeypatch.setenv("MXNET_GLUON_REPO", "http://127.0.0.1/mirror")
    monkeypatch.setattr(model_store, "download", download)
    monkeypatch.setitem(model_store._model_sha1, "net", checksum)
    with pytest.raises(FileNotFoundError, match="wrong checksum"):
        model_store.get_model_file("net", tmp_path)
    assert os.listdir(tmp_path) == []
    for _ in range(2):
        assert Path(model_store.get_model_file("net", tmp_path)).read_bytes() == b"good"
    assert asked == [gluon.utils._get_repo_file_url("gluon/models", f"{name}.zip")] * 2
    assert gluon.utils._get_repo_url() == "http://127.0.0.1/mirror/"
    with pytest.raises(FileNotFoundError, match="no pretrained weights for other"):
        model_store.get_model_file("other", tmp_path)
    gluon.utils.replace_file(tmp_path / f"{name}.params", tmp_path / "other.params")
    assert Path(model_store.get_model_file("other", tmp_path)).read_bytes() == b"good"


@pytest.mark.parametrize("prefetch", [0, 2, 9])
def test_a_loader_with_a_pool_of_its_own_gets_every_batch_in_order(prefetch):
    class Batches(gluon.data.dataloader._MultiWorkerIter):
        def _push_next(self):
            if (indices := next(self._iter, None)) is not None:
                pending = self._worker_pool.apply_async(
                    self._worker_fn, [self._batchify_fn(indices)]
                )
                self._data_buffer[self._sent_idx] = pending
                self._sent_idx += 1

    with ThreadPool(2) as pool:
        batches = Batches(
            pool, sum, [[1, 2], [3], [4, 5]], worker_fn=pickle.dumps, prefetch=prefetch
        )
        assert (len(batches), list(batches)) == (3, [3, 3, 9])


def test_the_method_of_interpolation_is_chosen_as_in_mxnet():
    choose = mx.image.image._get_interp_method
    sizes = [(), (2, 2, 3, 3), (3, 3, 2, 2), (2, 3, 3, 2), (2, 2, 2, 2)]
    assert [choose(9, each) for each in sizes] == [2, 2, 3, 1, 1]
    assert {choose(10) for _ in range(200)} == set(map(choose, range(5))) == {0, 1, 2, 3, 4}
    with pytest.raises(ValueError, match="not 7"):
        choose(7)


def test_an_optimiser_can_ask_for_several_rates_and_decays():
    optimizer = mx.optimizer.SGD(learning_rate=2, wd=3)
    optimizer.set_lr_mult({1: 5})
    optimizer.set_wd_mult({0: 0})
    assert (optimizer._get_lrs([0, 1]), optimizer._get_wds([0, 1])) == ([2, 10], [0, 3])


@pytest.mark.parametrize("name", ["adamw", "mp_adamw", "multi_adamw", "multi_mp_adamw"])
@pytest.mark.parametrize("scale", [2, 0, np.nan, np.inf])
def test_adamw_takes_mxnets_step_or_after_an_overflow_none(name, scale):
    dtype = "float16" if "mp" in name else "float32"
    weight, grad = nd.array([1, -2], dtype=dtype), nd.array([0.25, -3], dtype=dtype)
    arrays = [weight, grad, nd.array([0.5, 0]), nd.array([1, 2])]
    arrays += [weight.astype("float32")] * ("mp" in name)
    shared = {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.1, "clip_gradient": 4}
    update = getattr(nd.contrib, f"{name}_update")
    if "multi" in name:
        lists = [[each] for each in arrays]
        update(*lists, nd.array([scale]), [0.5], [0.1], [2], out=[weight], size=1, **shared)
    else:
        update(*arrays, scale, 0.5, 2, wd=0.1, out=weight, **shared)
    expected = [[0.30069298, -0.78207362], [0.5, -2.0], [0.8125, 5.5]]
    before = [[1, -2], [0.5, 0], [1, 2]]
    got = [weight.asnumpy(), arrays[2].asnumpy(), arrays[3].asnumpy()]
    tolerance = 1e-3 if "mp" in name else 1e-6
    np.testing.assert_allclose(got, expected if scale == 2 else before, rtol=tolerance)


def test_sums_of_squares_do_not_overflow_in_float16_and_have_a_gradient():
    x = nd.array([3, 4])
    x.attach_grad()
    with mx.autograd.record():
        sums = nd.multi_sum_sq(x, nd.array([[1000]], dtype="float16"), num_arrays=2)
    sums.backward()
    assert (sums.dtype, sums.tolist(), x.grad.tolist()) == (np.float32, [25, 1e6], [6, 8])


@pytest.mark.parametrize("name, value", [("zeros_like", 0), ("ones_like", 1)])
def test_an_array_like_another_may_have_its_own_dtype_also_when_exported(name, value):
    block = gluon.nn.HybridLambda(lambda F, x: getattr(F, name)(x, dtype="int64"))
    block.hybridize()
    x = nd.array([2.5, np.nan])
    results = [getattr(nd, name)(x, dtype="int64"), block(x)]
    graph, _ = block.export(None)
    assert '"op": "Cast"' in graph.tojson()  # since MXNet ignores the argument
    for y in [*results, *graph.eval(data=x)]:
        assert (y.dtype, y.tolist()) == (np.int64, [value] * 2)


def written_in(module, expression):
    return eval(f"lambda F, x, i: {expression}", {"__name__": module})


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("expression", ["F.pick(x, i, axis=1)", "x.pick(i, -1)"])
@pytest.mark.parametrize(
    "module, expected",
    [
        ("gluoncv.loss", {-1: 5, 1: 6, -2: None, 2: None}),
        ("gluonts.mx.distribution", {-1: 5, 2: 6}),
        ("gluoncv_course", {-1: None, 1: 6, 2: None}),
    ],
)
def test_pick_clips_only_what_a_library_relies_on(module, expected, expression, hybridize):
    block = gluon.nn.HybridLambda(written_in(module, expression))
    block.hybridize(hybridize)
    for index, value in expected.items():
        if value is None:
            with pytest.raises(IndexError, match="out of range"):
                block(nd.array([[5, 6]]), nd.array([index]))
        else:
            assert block(nd.array([[5, 6]]), nd.array([index])) == value


def test_gluoncvs_pick_is_exported_as_one_that_clips():
    block = gluon.nn.HybridLambda(written_in("gluoncv.nn", "F.pick(x, i)"))
    block(nd.array([[5, 6]]), nd.array([-1]))
    assert '"mode": "clip"' in block.export(None)[0].tojson()


def test_pooling_takes_a_padding_for_each_side_if_they_are_equal():
    x = nd.arange(4).reshape(1, 1, 2, 2)
    assert nd.Pooling(x, kernel=(3, 3), pad=(1, 1, 1, 1))[0, 0].tolist() == [[3, 3], [3, 3]]
    with pytest.raises(ValueError, match="pad needs 2 numbers"):
        nd.Pooling(x, kernel=(3, 3), pad=(1, 1, 2, 2))


def test_workers_start_while_pytorch_is_hidden_from_gluoncv(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(__version__="1.13"))
    loader = gluon.data.DataLoader([1, 2, 3], 2, batchify_fn=sum, num_workers=1, pin_memory=True)
    assert (list(loader), loader._pin_memory) == ([3, 3], True)


def test_a_region_of_no_image_is_zeros():
    regions = nd.array([[0, 0, 0, 2, 2], [-1] * 5])
    pooled = nd.contrib.ROIAlign(nd.ones((1, 1, 4, 4)), regions, (2, 2), 1)
    assert pooled.reshape(2, 4).tolist() == [[1] * 4, [0] * 4]


def test_a_product_may_say_that_it_broadcasts_from_the_last_axis_but_from_no_other():
    assert nd.broadcast_mul(nd.ones((2, 2)), nd.array([2, 3]), axis=-1).tolist() == [[2, 3]] * 2
    with pytest.raises(ValueError, match="no argument 'axis'"):
        nd.broadcast_mul(nd.ones((2, 2)), nd.array([2, 3]), axis=0)


@pytest.mark.parametrize("mask, rows", [([0, 0, 0], []), ([0.5, 0, -1], [0, 2])])
def test_a_boolean_mask_keeps_each_row_that_is_not_0_and_may_keep_none(mask, rows):
    x = nd.arange(6).reshape(3, 2)
    x.attach_grad()
    with mx.autograd.record():
        y = nd.contrib.boolean_mask(x, nd.array(mask))
    y.backward()
    np.testing.assert_array_equal(y.asnumpy(), x.asnumpy()[rows], strict=True)
    assert x.grad[:, 0].tolist() == [row in rows for row in range(3)]


@pytest.mark.parametrize(
    "step, plain, modulated",
    [(-0.5, [0, 3], [1, 3]), (0.5, [3, 4], [3, 2]), (1, [4, 0], [4, 0]), (1e30, [0, 0], [0, 0])],
)
def test_the_two_deformable_convolutions_end_an_image_as_mxnets_do(step, plain, modulated):
    image, weight = nd.array([[[[2, 4]]]]), nd.ones((1, 1, 1, 1))
    offset = nd.array([[[[0, 0]], [[step, step]]]])
    settings = {"kernel": (1, 1), "num_filter": 1, "no_bias": True}
    first = nd.contrib.DeformableConvolution(image, offset, weight, **settings)
    mask = nd.ones_like(image)
    second = nd.contrib.ModulatedDeformableConvolution(image, offset, mask, weight, **settings)
    assert [first.reshape(-1).tolist(), second.reshape(-1).tolist()] == [plain, modulated]
    with pytest.raises(ValueError, match="the offset"):
        nd.contrib.DeformableConvolution(image, mask, weight, **settings)
