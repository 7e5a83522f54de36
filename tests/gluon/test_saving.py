import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon import nn

X = mx.nd.array([[1, 2, 3]])


def network(last=2, **settings):
    net = nn.HybridSequential(**settings)
    with net.name_scope():
        net.add(nn.Dense(4), nn.BatchNorm(), nn.Dense(last))
    return net


def trained(**settings):
    net = network(**settings)
    net.initialize(mx.init.Normal(1))
    net(X)
    return net


@pytest.mark.parametrize("file", ["net.params", "net.safetensors"])
@pytest.mark.parametrize("stage", ["new", "deferred", "compiled"])
def test_parameters_load_at_any_stage(tmp_path, file, stage):
    source, net = trained(), network()
    source.save_parameters(tmp_path / file)
    if stage != "new":
        net.initialize()
    if stage == "compiled":
        net.hybridize()
        net(X)
    net.load_parameters(tmp_path / file)
    assert net(X).tolist() == pytest.approx(np.array(source(X)), rel=1e-6)
    assert list(mx.nd.load(tmp_path / file))[:3] == ["0.weight", "0.bias", "1.gamma"]


@pytest.mark.parametrize("prefix", ["net0_", "arg:net0_", "aux:net7_", ""])
def test_flat_names_load_too(prefix):
    source, net = trained(prefix="net0_"), network(prefix="net0_")
    net.load_dict({prefix + k[5:]: p.data() for k, p in source.collect_params().items()})
    assert net(X).tolist() == source(X).tolist()


@pytest.mark.parametrize(
    "change, message",
    [
        ({"2.weight": mx.nd.ones((3, 4))}, r"'2.weight' has shape \(3, 4\), but \(2, 4\)"),
        ({"2.bias": mx.nd.ones((0,))}, r"'2.bias' has shape \(0,\)"),
        ({"2.bias": mx.nd.ones(2, dtype="float64")}, "float64"),
        ({"2.bias": None}, "missing '2.bias'"),
        ({"3.bias": X}, "no parameter for its '3.bias'"),
    ],
)
def test_a_failed_load_says_why_and_changes_nothing(tmp_path, change, message):
    net, path = trained(), tmp_path / "other.params"
    before = net(X).tolist()
    trained().save_parameters(path)
    mx.nd.save(path, {k: v for k, v in (mx.nd.load(path) | change).items() if v is not None})
    with pytest.raises(AssertionError, match=rf"other\.params: .*{message}"):
        net.load_parameters(path)
    assert net(X).tolist() == before


@pytest.mark.parametrize("source, dtype", [("current", np.float32), ("saved", np.float16)])
def test_the_options_are_honoured(source, dtype):
    net, saved = nn.Dense(1), {"weight": X.astype("float16"), "other": X}
    net.load_dict(saved, [mx.cpu(1), mx.cpu(2)], True, True, True, source)
    assert (net.weight.dtype, net.weight.list_ctx()) == (dtype, [mx.cpu(1), mx.cpu(2)])
    net.weight.data(mx.cpu(1))[:] = 0
    assert net.weight.data(mx.cpu(2)).tolist() == saved["weight"].tolist() == [[1, 2, 3]]


def test_a_shared_parameter_is_saved_once_under_its_first_name(tmp_path):
    net, layer = nn.Sequential(), nn.Dense(3, in_units=3, use_bias=False)
    net.add(layer, layer)
    net.initialize(mx.init.One())
    net.save_parameters(tmp_path / "a", deduplicate=True)
    layer.weight.data()[:] = 0
    net.load_parameters(tmp_path / "a")
    assert (list(mx.nd.load(tmp_path / "a")), net(X).tolist()) == (["0.weight"], [[18] * 3])


def test_a_parameter_dict_strips_and_restores_prefixes(tmp_path):
    source, net = trained(prefix="old_"), network(prefix="new_")
    source.collect_params().save(tmp_path / "a", "old_")
    assert "dense0_weight" in mx.nd.load(tmp_path / "a")
    net.collect_params().load(tmp_path / "a", restore_prefix="new_")
    assert net(X).tolist() == source(X).tolist()


def test_a_block_can_translate_foreign_keys():
    class Foreign(nn.Dense):
        def _translate_saved(self, saved):
            return {"weight": saved["kernel"].T}

    net = nn.Sequential()
    net.add(Foreign(1, use_bias=False))
    net.load_dict({"0.kernel": mx.nd.ones((3, 1))})
    assert net(X).tolist() == [[6]]


def test_a_load_that_would_drop_an_array_or_load_nothing_is_refused():
    net = nn.Sequential()
    net.add(*[nn.Dense(1, in_units=1, use_bias=False) for _ in range(2)])
    net[1].weight = net[0].weight
    untied = {"0.weight": mx.nd.ones((1, 1)), "1.weight": mx.nd.full((1, 1), 2)}
    with pytest.raises(ValueError, match="differ, but are tied"):
        net.load_dict(untied)
    net.load_dict(untied, ignore_extra=True)
    assert net[0].weight.data().asscalar() == 2
    with pytest.raises(ValueError, match="nothing would be loaded"):
        net.load_dict({"other": mx.nd.ones(1)}, allow_missing=True, ignore_extra=True)
