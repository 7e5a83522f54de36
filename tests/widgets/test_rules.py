"""What holds for every view."""

import json
import pickle
import subprocess
import sys
import threading
import xml.etree.ElementTree as ElementTree

import ipywidgets
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from view_models import Net, SmallResNet, data, layer, ready, sequence, with_backward

import tinyhybrid as mx
from tinyhybrid import autograd, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._drawing import arrays
from tinyhybrid.widgets._drawing.assets import script

every_view = pytest.mark.parametrize("view", [w.graph, w.shapes, w.gradients])
HOSTILE = "<script>alert(1)</script> \"q\" 'r' \\N 卷积&"


def used_fully(report):
    """Do all that a browser could ask for."""
    assert "bug" not in report._payload()
    if isinstance(report, w.GraphReport) and not report._model.no_values:
        for colour in ("value", "gradient", "time", "memory"):
            report._on_colours(colour)
        assert report.backward is not None
    json.dumps(report.to_dict())
    return ElementTree.fromstring(report._picture())


def stateful():
    return sequence(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(2))


@every_view
@pytest.mark.parametrize("hybridize", [False, True])
def test_looking_changes_nothing(view, hybridize):
    def history(look):
        net, x, calls = ready(stateful()), data(6, 3), []
        net.hybridize(hybridize)
        net.register_forward_hook(lambda *args: calls.append(1))
        np.random.seed(0)
        look(net, x)  # while its shapes are still deferred
        assert net[0].weight.shape == (4, 0)
        for _ in range(2):
            with autograd.record():
                y = net(x)
                look(net, x)  # in the middle of a recording
            y.backward()
            traces = net._jit and (dict(net._jit.versions), net._jit.latest)
            look(net, x)
            assert not traces or traces == (net._jit.versions, net._jit.latest)
        parameters = net.collect_params().values()
        arrays = [p.data() for p in parameters] + [
            p.grad() for p in parameters if p.grad_req != "null"
        ]
        arrays += [x, nd.random.uniform(shape=3)]
        return [each.asnumpy().tolist() for each in arrays], np.random.rand(), calls

    assert history(lambda net, x: used_fully(view(net, x, training=True))) == history(lambda *_: 0)


@every_view
def test_what_forward_does_to_its_block_or_its_input_is_undone(view):
    def body(n, x):
        n.calls += 1
        n.seen.append(x)
        n.total += 1
        x *= 2
        return x + n.total

    net, x = Net(body), nd.ones(2)
    net.calls, net.seen, net.total = 0, [], nd.zeros(2)
    used_fully(view(net, x))
    assert (net.calls, net.seen, net.total.tolist(), x.tolist()) == (0, [], [0, 0], [1, 1])


@every_view
def test_an_uninitialised_block_is_examined_and_stays_uninitialised(view):
    net = stateful()
    net.lock = threading.Lock()  # which cannot be copied
    report = view(net, data(6, 3))
    assert report.error is None and "not initialised" in str(report)
    with pytest.raises(mx.MXNetError, match="has not been initialized"):
        net[0].weight.data()


@every_view
def test_a_block_that_a_function_calls_keeps_its_deferred_shapes(view):
    net = ready(stateful())
    assert view(lambda x: net(x) * 2, data(6, 3)).error is None
    assert net[0].weight.shape == (4, 0)


@every_view
def test_a_model_that_raises_is_drawn_up_to_there(view):
    report = view(ready(Net(a=nn.Dense(2), b=layer(lambda x: x * (1 / 0)))), data(2, 3))
    assert "ZeroDivisionError" in report.verdict and "1 / 0" in report.error.source
    assert report.error.node == "b/ZeroDivisionError"
    assert "ZeroDivisionError" in "".join(used_fully(report).itertext())
    with pytest.raises(ZeroDivisionError):
        report.check()


def test_a_backward_pass_that_raises_is_named():
    net = ready(Net(a=nn.Dense(2), b=layer(with_backward(nd.exp, lambda d, x, y: {}["dx"]))))
    assert w.gradients(net, data(2, 3)).error.node == "b/Handwritten"
    with pytest.raises(mx.MXNetError, match="b/Handwritten raised KeyError"):
        w.graph(net, data(2, 3)).grad("x")


@every_view
@pytest.mark.parametrize(
    "x",
    [
        np.zeros((0, 3)),
        np.full((2, 3), np.nan),
        np.full((2, 3), np.inf),
        np.array(2.0),
        np.eye(3, dtype="int32"),
    ],
    ids=["empty", "NaN", "infinite", "scalar", "integers"],
)
def test_odd_arrays_get_a_view(view, x):
    report = view(Net(lambda _, x: x * x + x), x)
    assert report.error is None and report.verdict in "".join(used_fully(report).itertext())


@every_view
@pytest.mark.parametrize(
    "body",
    [
        lambda _, x: x,
        lambda _, x: None,
        lambda _, x: {"a": [x + 1, 3]},
        lambda _, x: (x * 2, nd.ones(3), nd.ones(5)),
    ],
)
def test_odd_results_get_a_view(view, body):
    report = view(Net(body), data(2))
    assert report.error is None and used_fully(report)


@every_view
def test_with_no_input_it_says_what_to_type(view):
    report = view(stateful())
    assert f"No input seen yet: w.{view.__name__}(net, x" in report.verdict
    used_fully(report)


@every_view
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda view: view(3, data(2)), "expected a block"),
        (lambda view: view(data(2), stateful()), "expected a block"),
        (lambda view: view(SmallResNet, data(2)), "Make an instance"),
        (lambda view: view(stateful(), "x"), "must be an array, or a shape"),
        (lambda view: view(stateful(), (2, -3)), "negative size"),
        (lambda view: view(stateful(), data(2, 3), loss="l2"), "loss must be"),
        (lambda view: view(stateful(), data(2, 3), y=data(2)), "no loss was given"),
        (lambda view: view(stateful(), data(2, 3), loss=mx.gluon.loss.L2Loss()), "needs a label"),
        (lambda view: view(stateful(), data(2, 3), training="yes"), "True or False"),
    ],
)
def test_a_wrong_argument_is_named_with_the_users_line(view, call, message):
    with pytest.raises(mx.MXNetError, match=message) as raised:
        call(view)
    assert "test_rules.py" in str(raised.value)


def test_other_wrong_arguments():
    with pytest.raises(mx.MXNetError, match="not 'numerical'"):
        w.gradients(stateful(), data(2, 3), against=["numerical"])
    with pytest.raises(mx.MXNetError, match="follows the calls of a block"):
        w.graph(nd.relu, data(2), live=True)
    with pytest.raises(mx.MXNetError, match="cannot take a loss"):
        w.graph(stateful(), data(2, 3), loss=nd.sum, live=True)
    with pytest.raises((OSError, mx.MXNetError), match="missing-symbol"):
        w.graph("missing-symbol.json")
    with pytest.raises(KeyError, match="Did you mean 0/FullyConnected"):
        w.graph(stateful(), (2, 3)).selected = "0/FulyConnected"


@every_view
def test_names_stay_text(view, tmp_path):
    net = Net(**{HOSTILE: nn.Dense(2, activation="relu")})
    report = view(net, data(2, 3))
    picture = used_fully(report)
    assert "<script>alert(1)" in "".join(picture.itertext()) and "卷积&" in "".join(
        picture.itertext()
    )
    assert not [each for each in picture.iter() if "script" in each.tag]
    report.save(tmp_path / "view.html")
    assert "alert(1)" not in (tmp_path / "view.html").read_text(encoding="utf-8")


def test_names_stay_text_in_dot():
    import pygraphviz

    source = w.graph(Net(**{HOSTILE: nn.Dense(2)}), (2, 3)).dot.source
    drawn = pygraphviz.AGraph(string=source).draw(format="svg", prog="dot")
    assert f"{HOSTILE}.bias" in ElementTree.fromstring(drawn).itertext()


@every_view
def test_a_report_is_saved_whole_or_not_at_all(view, tmp_path):
    report = view(stateful(), data(6, 3))
    for suffix in ("svg", "json", "txt", "html"):
        report.save(str(tmp_path / f"view.{suffix}"))
        assert report.verdict in (tmp_path / f"view.{suffix}").read_text(encoding="utf-8")
    with pytest.raises(mx.MXNetError, match=r"ending in \.svg"):
        report.save(tmp_path / "view.png")
    with pytest.raises(FileNotFoundError, match=r"view\.svg"):
        report.save(tmp_path / "missing" / "view.svg")
    assert len(list(tmp_path.iterdir())) == 4


def test_views_of_one_network_share_a_selection_and_fit_in_a_box():
    net, x = stateful(), data(6, 3)
    graph, shapes, other = w.graph(net, x), w.shapes(net, x), w.graph(stateful(), x)
    box = ipywidgets.HBox([graph.widget, shapes.widget])
    graph.selected = "1"
    assert shapes.selected == box.children[1].selected == "1/BatchNorm"
    box.children[1].selected = "x"
    assert graph.selected == box.children[0].selected == "x" and other.selected is None


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    yield InteractiveShell.instance()
    InteractiveShell.clear_instance()


@pytest.mark.parametrize("make", [stateful, lambda: mx.sym.relu(mx.sym.var("data"))])
def test_a_last_line_shows_a_picture_and_then_a_widget(make, shell):
    subject = make()
    with capture_output() as captured:
        shell.display_formatter.format(subject)
    picture, widget = (output.data for output in captured.outputs)
    assert picture["text/plain"] == repr(subject)
    assert f'<img alt="{w.graph(subject).verdict}"' in picture["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in widget and "text/plain" not in widget


def test_a_bug_in_a_view_is_one_line_and_a_folded_traceback(monkeypatch):
    report, sent = w.graph(stateful(), (2, 3)), []
    monkeypatch.setattr(w.GraphReport, "_draw", lambda self: 1 / 0)
    assert "<details><summary>It could not be drawn: division" in report._static_output()
    report.widget.send = lambda message, buffers: sent.append(message)
    report.widget._answer(None, {"id": 1, "name": "scene", "arguments": {"stage": "?"}}, [])
    assert "Traceback" in sent[0]["traceback"]


def test_a_large_array_is_pooled_and_sampled_but_keeps_spikes_and_nan():
    array = np.zeros((1500, 1500), "float32")
    array[700, 3], array[9, 1400] = -9, np.nan
    found = arrays.summary(array)
    assert found["pooled"] and found["sampled"] and found["nan"] == 1
    assert found["tile"].size <= 256 * 256 and np.nanmin(found["tile"]) == -9
    assert np.isnan(found["tile"]).sum() == 1


def test_a_shape_error_that_explains_itself_can_still_be_pickled():
    with pytest.raises(mx.MXNetError) as raised:
        ready(Net(a=nn.Dense(3), b=nn.Dense(2, in_units=4)))(data(2, 5))
    assert "Give a units=4" in str(pickle.loads(pickle.dumps(raised.value)))


@pytest.mark.parametrize("name", ["graph", "shapes", "gradients"])
def test_each_script_is_small(name):
    assert len(script(f"{name}.js").encode()) < 40_000


def test_the_heavy_libraries_load_only_when_something_is_drawn():
    code = (
        "import sys, tinyhybrid.gluon, tinyhybrid.widgets;"
        "print({'anywidget', 'pygraphviz', 'IPython'} & set(sys.modules))"
    )
    root = mx.__path__[0].removesuffix("tinyhybrid")
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
