"""YOLOv3 encodes boxes, decodes them, and learns to find them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid.gluon.model_zoo import vision

NONE = [-1] * 4
BOXES = [[[4, 6, 20, 22], [26, 30, 60, 58]], [[30, 4, 58, 36], NONE], [[8, 36, 22, 54], NONE]]
IDS = [[0, 1], [0, -1], [1, -1]]


def small_yolo(**options):
    features = vision.DarknetV3([0, 0, 1, 1], [8, 8, 16, 16, 32]).features
    stages, anchors = [features[:5], features[5:]], [[12, 12, 16, 20], [32, 28]]
    return vision.YOLOV3(stages, [16, 8], anchors, [8, 16], ["red", "green"], **options)


def overlap(a, b):
    common = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()
    return common / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - common)


def test_a_box_goes_to_its_best_anchor_in_the_cell_of_its_centre():
    box = nd.array([[[10, 12, 26, 30], NONE]])  # 16 by 18, centred on (18, 21)
    targets = small_yolo().targets(nd.zeros((1, 3, 32, 48)), box, nd.array([[[1], [-1]]]))
    row = 2 * 3 + (2 * 6 + 2) * 2 + 1  # past the coarse grid; cell (2, 2); its second anchor
    expected = [[1], [2 / 8, 5 / 8], [0, np.log(18 / 20)], [2 - 16 * 18 / (32 * 48)] * 2, [0, 1]]
    for target, wanted in zip(targets, expected, strict=True):
        assert_allclose(target.asnumpy()[0, row], wanted, rtol=1e-6)
    assert targets[0].asnumpy().sum() == 1


@pytest.mark.parametrize("kind", [nd, mx.np])
def test_the_loss_of_a_blank_network_is_known(kind):
    """Every logit is 0. The box is the fine anchor (12, 12) of cell (1, 1), exactly."""
    images, box = kind.zeros((1, 3, 32, 32)), kind.array([[[6, 6, 18, 18]]])
    # With a threshold of 0.4 one more anchor is excused: (16, 20) in that cell overlaps by 0.45.
    for threshold, counted in ((0.7, 36), (0.4, 35)):
        net = small_yolo(ignore_iou_thresh=threshold)
        net.initialize("zeros")
        losses = net(images, box, *net.targets(images, box, kind.array([[0]])))
        expected = np.log(2) * np.array([counted, 2 * (2 - 144 / 1024), 0, 2])
        assert_allclose([each.item() for each in losses], expected, rtol=1e-5)
        assert [each.shape for each in net(images)] == [(1, 72, 1), (1, 72, 1), (1, 72, 4)]


def test_bad_boxes_classes_and_sizes_are_named():
    net, images = small_yolo(alloc_size=(4, 4)), nd.zeros((1, 3, 32, 32))
    net.initialize()
    with pytest.raises(ValueError, match="left, top, right, bottom"):
        net.targets(images, nd.array([[[20, 20, 8, 8]]]), nd.array([[0]]))
    with pytest.raises(ValueError, match=r"class id 2.*2 classes"):
        net.targets(images, nd.array([[[0, 0, 8, 8]]]), nd.array([[2]]))
    with pytest.raises(ValueError, match="alloc_size"):
        net(nd.zeros((1, 3, 32, 48)))


def test_it_overfits_a_few_images_until_it_finds_their_boxes():
    pixels = np.random.default_rng(0).uniform(0, 0.2, (3, 3, 64, 64))
    for image, boxes, ids in zip(pixels, BOXES, IDS, strict=True):
        for (left, top, right, bottom), channel in zip(boxes, ids, strict=True):
            image[channel, top:bottom, left:right] = 1
    images, boxes = nd.array(pixels), nd.array(BOXES)
    mx.random.seed(0)
    net = small_yolo()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    targets = net.targets(images, boxes, nd.array(IDS))
    trainer = mx.gluon.Trainer(net.collect_params(), "adam")
    for step in range(250):
        trainer.set_learning_rate(0.02 if step < 180 else 0.002)
        with mx.autograd.record():
            total = sum(net(images, boxes, *targets))
        total.backward()
        trainer.step(len(images))

    found = zip(*(each.asnumpy() for each in net(images)), strict=True)
    for (ids, scores, found_boxes), true_boxes, true_ids in zip(found, BOXES, IDS, strict=True):
        sure = scores[:, 0] > 0.5
        assert sorted(ids[sure, 0]) == [each for each in true_ids if each >= 0]
        for label, box in zip(ids[sure, 0], found_boxes[sure], strict=True):
            assert overlap(box, np.array(true_boxes[true_ids.index(label)])) > 0.8
