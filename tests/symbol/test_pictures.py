import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tinyhybrid as mx
from tinyhybrid import sym
from tinyhybrid.tensorboard import SummaryWriter

SHAPE = {"data": (1, 3, 8, 8)}


def network():
    y = sym.Convolution(sym.var("data"), kernel=(3, 3), stride=(2, 2), num_filter=4, name="conv")
    return sym.FullyConnected(sym.BatchNorm(y, name="bn"), num_hidden=10, name="fc")


def texts(picture):
    svg = ElementTree.fromstring(picture._repr_mimebundle_()["image/svg+xml"])
    return {each.text.strip() for each in svg.iter("{http://www.w3.org/2000/svg}text")}


def test_summary_counts_the_parameters(capsys):
    mx.viz.print_summary(network(), SHAPE)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["conv(Convolution)", "4x3x3", "112", "data"] in rows
    assert rows[-1] == ["Total", "params:", str(112 + 8 + 370)]
    with pytest.raises(mx.MXNetError, match="do not decide"):
        mx.viz.print_summary(network(), {"fc_bias": (10,)})


def test_the_plot_shows_layers_and_shapes():
    shown = texts(mx.viz.plot_network(network(), shape=SHAPE))
    assert {"data", "Convolution", "3x3/2x2, 4", "3x8x8", "4x3x3"} <= shown
    assert "conv_weight" not in shown
    assert "conv_weight" in texts(mx.viz.plot_network(network(), hide_weights=False))


@pytest.mark.parametrize("name", ["<b>x</b>", 'a"]; b -> c [', "a:b\\N\\", "<script>"])
def test_names_stay_text(name):
    assert texts(mx.viz.plot_network(sym.relu(sym.var(name)), title=name)) == {name, "relu"}


def test_tensorboard_reads_the_log_back(tmp_path):
    net = mx.gluon.nn.Dense(2, "relu", prefix="d_")
    net.initialize()
    net(mx.np.ones((1, 3)))
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(net)
        for step in range(3):
            writer.add_scalar("loss", mx.nd.array([step / 2]), step)
        writer.add_histogram("weights", mx.np.arange(10), 0)
        writer.add_image("picture", mx.nd.array([[0, 1, 0.2]]), 0)
        for image in (np.ones((5, 5, 3)), np.full((2, 2), 255.0)):
            with pytest.raises(mx.MXNetError, match="an image"):
                writer.add_image("bad", image)
    with pytest.raises(mx.MXNetError, match="closed"):
        writer.add_scalar("loss", 1)
    log = EventAccumulator(str(tmp_path)).Reload()
    assert [(each.step, each.value) for each in log.Scalars("loss")] == [(0, 0), (1, 0.5), (2, 1)]
    histogram = log.Histograms("weights")[0].histogram_value
    assert (histogram.num, histogram.sum, histogram.max) == (10, 45, 9)
    image = Image.open(io.BytesIO(log.Images("picture")[0].encoded_image_string))
    assert np.asarray(image.convert("L")).tolist() == [[0, 255, 51]]
    nodes = {node.op: list(node.input) for node in log.Graph().node}
    assert nodes["FullyConnected"][0] == "data" and nodes["Activation"] == ["d_fwd"]


def test_writers_that_share_a_folder_lose_nothing_even_if_never_closed(tmp_path):
    writers = [SummaryWriter(tmp_path / "logs") for _ in range(3)]
    for step, writer in enumerate(writers):
        writer.add_scalar(f"rank{step}", step, step)
        writer.add_scalar("/../loss", {"train": step}, step)
    writers[0].add_histogram("weights", [-1e30, 0, 1e30], 0)
    writers[0].add_text("note", "hello", 0)
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [log.Scalars(f"rank{step}")[0].value for step in range(3)] == [0, 1, 2]
    assert sum(log.Histograms("weights")[0].histogram_value.bucket) == 3
    assert log.Tensors("note/text_summary")[0].tensor_proto.string_val == [b"hello"]
    (curve,) = tmp_path.glob("logs/**/train")
    assert len(list(curve.iterdir())) == 3 and len(list(tmp_path.iterdir())) == 1
    for writer in writers:
        writer.close()
