"""The zoo's networks are MXNet's and GluonCV's, and trained weights load into them."""

import hashlib
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinyhybrid as mx
from tinyhybrid.gluon.model_zoo import get_model, get_model_list, vision

#: What `layout` gives for each network of MXNet 1.9.1 and GluonCV 0.10.5.
LAYOUTS = json.loads(Path(__file__).with_name("layouts.json").read_text())
#: The side of the image, and what `scores` gives on MXNet 1.9.1.
SCORES = {
    "resnet18_v1": (32, [-0.63061, -1.37866, -0.934881]),
    "resnet50_v1": (32, [-4.37854, -9.04622, -11.7827]),
    "resnet18_v2": (32, [-0.56367, -0.65329, -1.97923]),
    "resnet50_v2": (32, [-6.64935, 2.58775, -8.51219]),
    "mobilenet0.25": (32, [-0.130512, 0.0794693, -0.170646]),
    "mobilenetv2_0.25": (32, [1.23306, 1.0225, -0.384866]),
    "squeezenet1.1": (224, [0.0986256, 0.000653965, 0.0569324]),
    "alexnet": (64, [-0.162334, -0.310658, -0.120703]),
    "densenet121": (224, [-0.354565, -0.0642572, -0.312127]),
    "inceptionv3": (299, [-0.000658876, -0.0108627, 0.00695428]),
}


def layout(net):
    """A digest of every parameter's path, flat name (less the instance number), shape and role."""
    lines = []
    for path, parameter in net._collect_params_with_prefix().items():
        model, rest = parameter.name.split("_", 1)
        name = f"{model.rstrip('0123456789')}_{rest}"
        lines.append(f"{path} {name} {parameter.shape} {parameter.grad_req}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def set_weights(net):
    pool = np.random.RandomState(0).normal(size=10007).astype("float32")

    class Repeatable(mx.init.Initializer):
        def _init_weight(self, name, array):
            scale = np.float32(np.sqrt(2 * len(array) / array.size))
            array[:] = mx.nd.array(np.resize(pool * scale, array.shape))

    net.initialize(Repeatable())


def scores(net, side):
    set_weights(net)
    image = np.random.RandomState(1).normal(size=(1, 3, side, side))
    return net(mx.nd.array(image)).asnumpy()[0]


@pytest.mark.parametrize("name", LAYOUTS)
def test_parameters_are_named_and_shaped_as_in_mxnet(name):
    options = {"pretrained_base": False} if "yolo" in name else {}
    assert layout(get_model(name, **options)) == LAYOUTS[name]


@pytest.mark.parametrize("name", SCORES)
def test_scores_are_mxnets(name):
    side, expected = SCORES[name]
    got = scores(get_model(name, classes=3), side)
    assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max())


def test_the_catalogue_is_complete_and_suggests_names():
    assert get_model_list() == sorted(LAYOUTS)
    with pytest.raises(ValueError, match="Did you mean 'resnet18_v1'"):
        get_model("resnet18v1")


def test_pretrained_reads_mxnets_folder_or_root(tmp_path, monkeypatch):
    net = vision.mobilenet0_25(classes=3)
    expected = scores(net, 32)
    (tmp_path / "models").mkdir()
    net.save_parameters(tmp_path / "models" / "mobilenet0.25-9f83e440.params")
    by_root = vision.mobilenet0_25(True, root=tmp_path / "models", classes=3)
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    image = mx.np.array(np.random.RandomState(1).normal(size=(1, 3, 32, 32)), dtype="float32")
    for loaded in (by_root, get_model("MobileNet0.25", pretrained=True, classes=3)):
        assert_allclose(loaded(image).asnumpy()[0], expected)


def test_missing_weights_are_an_error_that_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"vgg11-xxxxxxxx\.params") as caught:
        vision.vgg11(pretrained=True, root=tmp_path)
    assert str(tmp_path) in str(caught.value)
    with pytest.raises(FileNotFoundError, match="pretrained_base=False"):
        vision.yolo3_darknet53_coco(root=tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileNotFoundError, match="pip install huggingface_hub"):
        vision.resnet18_v1(pretrained=True, root=tmp_path)


def test_pretrained_resnet_calls_a_cat_a_cat(tmp_path):
    """This downloads 47 MB, once."""
    from skimage import data

    photo = data.chelsea()[:, 75:375] / 255
    photo = (photo - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    net = vision.resnet18_v1(pretrained=True, root=tmp_path)
    chances = mx.nd.softmax(net(mx.nd.array(photo.transpose(2, 0, 1)[None]))).asnumpy()[0]
    cats = range(281, 286)  # ImageNet's tabby, tiger cat, Persian, Siamese and Egyptian cat
    assert chances.argmax() in cats and chances[cats].sum() > 0.9


def test_each_builder_can_be_pickled_under_the_name_that_it_is_exported_by():
    zoo = mx.gluon.model_zoo.vision
    for name in filter(str.islower, zoo.__all__):
        builder = getattr(zoo, name)
        assert builder.__name__ == name and pickle.loads(pickle.dumps(builder)) is builder
