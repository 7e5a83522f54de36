"""What holds for the backward, memory and profile views alike, and for all five when saved."""

import json
import xml.etree.ElementTree as ElementTree
from functools import partial

import numpy as np
import pytest
from view_models import Net, SmallResNet, data, ready, sequence

from tinyhybrid import autograd, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._drawing.assets import script

PROFILE = partial(w.profile, training=True, repeats=1)
of_networks = pytest.mark.parametrize("view", [w.backward, w.memory, PROFILE])
NAME = '<script>"卷\\&'


def monitored(net, x):
    net(x)
    log = w.monitor(net)
    log.log(loss=1, **{NAME: 2})
    return log


@of_networks
@pytest.mark.parametrize("hybridize", [False, True])
def test_training_goes_the_same_whether_or_not_anyone_looks(view, hybridize):
    def trained(look):
        net, x = ready(sequence(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5))), data(6, 3)
        net.hybridize(hybridize)
        look(net, x)
        with autograd.record():
            y = net(x) ** 2
            look(net, x)
        y.backward()
        look(net, x)
        assert (net._jit is not None) == hybridize
        values = [p.data() for p in net.collect_params().values()]
        return [a.asnumpy().tolist() for a in (*values, net[0].weight.grad(), nd.random.normal())]

    assert trained(view) == trained(lambda *_: None)


@pytest.mark.parametrize(
    "view", [w.backward, w.memory, PROFILE, monitored, lambda _, x: w.tensor(x)]
)
def test_every_file_is_well_formed_and_names_stay_text(view, tmp_path):
    report = view(ready(Net(**{NAME: nn.Dense(2)})), data(3, 2))
    for suffix in ("svg", "html", "json", "txt"):
        report.save(tmp_path / f"view.{suffix}")
    picture = ElementTree.parse(tmp_path / "view.svg").getroot()
    assert not [each for each in picture.iter() if each.tag.endswith("script")]
    assert isinstance(report, w.TensorReport | w.MemoryPlan) or NAME in "".join(picture.itertext())
    assert (tmp_path / "view.html").read_text().count("<script") == 1
    assert json.loads((tmp_path / "view.json").read_text())["verdict"] == report.verdict
    assert str(report).splitlines()[0] == report.verdict
    assert report._payload() and len(script(f"{report._script}.js")) < 40_000


@of_networks
def test_a_model_that_raises_is_reported(view):
    report = view(SmallResNet(project=False), data(1, 1, 8, 8))
    assert report.error.node == "stage2.0/broadcast_add" and "stage2.0" in report._picture()
    assert report._payload() is not None
    with pytest.raises(ValueError, match="broadcast"):
        report.check()


@of_networks
@pytest.mark.parametrize("x", [np.zeros((0, 2), "float32"), np.full((1, 2), np.nan, "float32")])
@pytest.mark.parametrize(
    "make", [lambda: nn.Dense(2), lambda: lambda x: x, lambda: lambda x: x > 0]
)
def test_empty_and_nan_inputs_and_trivial_models_still_draw(view, x, make):
    report = view(make(), x)
    assert report.error is None and "<svg" in report._picture()
    assert report._payload() is not None


@of_networks
def test_the_selection_is_shared_and_nonsense_is_refused(view):
    net, x = Net(first=nn.Dense(2)), data(3, 2)
    graph, report = w.graph(net, x), view(net, x)
    report.selected = "first"
    assert graph.selected == "first/FullyConnected"
    with pytest.raises(ValueError, match="expected a"):
        view(5, x)
