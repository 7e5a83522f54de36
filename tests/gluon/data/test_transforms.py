import colorsys

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon.data.vision import transforms as T

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3)).astype("uint8")
IMAGE = mx.nd.array(PIXELS, dtype="uint8")
GREY = (PIXELS @ [0.299, 0.587, 0.114])[..., None]


@pytest.mark.parametrize("hybridize", [False, True])
def test_to_tensor_and_normalize(hybridize):
    transform = T.HybridCompose([T.ToTensor(), T.Normalize(mx.nd.array([0, 0.5, 1]), 2)])
    transform.hybridize(hybridize)
    result, label = transform(IMAGE, mx.nd.ones(1))
    expected = ((PIXELS / 255 - [0, 0.5, 1]) / 2).transpose(2, 0, 1)
    np.testing.assert_allclose(result.asnumpy(), expected, atol=1e-6)
    assert (result.dtype, label.tolist()) == (np.float32, [1])


@pytest.mark.parametrize(
    "transform, expected",
    [
        (T.CenterCrop((4, 2)), PIXELS[2:4, 2:6]),
        (T.CropResize(1, 2, 3, 4), PIXELS[2:6, 1:4]),
        (T.RandomFlipLeftRight(1), PIXELS[:, ::-1]),
        (T.RandomFlipTopBottom(1), PIXELS[::-1]),
        (T.RandomCrop((10, 8), pad=1), np.pad(PIXELS, [(1, 1), (1, 1), (0, 0)])),
        (T.Resize(3, keep_ratio=True, interpolation=0), PIXELS[::2, ::2]),
        (T.RandomResizedCrop((8, 6), (1, 1), (4 / 3, 4 / 3)), PIXELS),
        (T.RandomApply([lambda x: x[:1]], 1), PIXELS[:1]),
        (T.RandomApply(T.ToTensor(), 0), PIXELS),
        (T.RandomGray(0), PIXELS),
    ],
)
def test_pixels_go_where_they_should(transform, expected):
    np.testing.assert_array_equal(transform(IMAGE).asnumpy(), expected, strict=True)


def test_rotating_by_a_right_angle():
    square = np.float32(PIXELS[:, :6].transpose(2, 0, 1))
    np.testing.assert_allclose(
        T.Rotate(90)(mx.nd.array(square)), np.rot90(square, axes=(1, 2)), atol=1e-4
    )
    assert T.RandomRotation((20, 40), zoom_in=True)(mx.nd.ones((1, 9, 7))).asnumpy().min() > 0.99


def turned(pixel):
    hue, lightness, saturation = colorsys.rgb_to_hls(*pixel / 255)
    return 255 * np.array(colorsys.hls_to_rgb(hue + 1.3, lightness, saturation))


@pytest.mark.parametrize(
    "name, expected",
    [
        ("brightness", PIXELS * 1.3),
        ("contrast", (PIXELS - GREY.mean()) * 1.3 + GREY.mean()),
        ("saturation", (PIXELS - GREY) * 1.3 + GREY),
        ("hue", np.apply_along_axis(turned, 2, PIXELS)),
    ],
)
def test_colours_change_by_their_formula_and_saturate(name, expected):
    change = getattr(mx.nd.image, f"random_{name}")
    np.testing.assert_allclose(change(IMAGE.astype("float32"), 1.3, 1.3), expected, atol=1e-3)
    assert np.abs(change(IMAGE, 1.3, 1.3).asnumpy() - expected.clip(0, 255)).max() < 1.001


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomFlipLeftRight(),
        T.RandomColorJitter(0.3, 0.3, 0.3, 0.3),
        T.RandomLighting(0.1),
        T.RandomGray(),
    ],
)
def test_compiled_random_transforms_keep_drawing(transform):
    transform.hybridize()
    mx.random.seed(0)
    results = [transform(IMAGE).asnumpy() for _ in range(12)]
    assert {(each.shape, each.dtype) for each in results} == {(PIXELS.shape, PIXELS.dtype)}
    assert len({each.tobytes() for each in results}) > 1


@pytest.mark.parametrize(
    "steps, advice",
    [
        ([T.Normalize((0, 0, 0))], "ToTensor before Normalize"),
        ([T.ToTensor(), T.RandomHue(0.1)], "before ToTensor"),
        ([T.Rotate(5)], "ToTensor first"),
        ([T.ToTensor], "like ToTensor"),
        ([T.CropResize(7, 0, 2, 2)], "does not fit"),
    ],
)
def test_mistakes_get_advice(steps, advice):
    with pytest.raises(mx.MXNetError, match=advice):
        T.Compose(steps)(IMAGE)


def test_the_padding_of_a_crop_may_be_a_numpy_number():
    crop = mx.gluon.data.vision.transforms.RandomCrop(3, pad=np.int64(1))
    assert crop(mx.nd.ones((1, 1, 1))).asnumpy()[..., 0].tolist() == [[0] * 3, [0, 1, 0], [0] * 3]


CHANNELS_LAST = [
    T.Resize(4),
    T.CenterCrop(2),
    T.RandomCrop(2, pad=3),
    T.RandomResizedCrop(2),
    T.CropResize(0, 0, 1, 1),
    T.RandomFlipLeftRight(),
    T.RandomFlipTopBottom(),
    T.RandomContrast(0.1),
    T.RandomLighting(0.1),
    T.RandomGray(),
    T.ToTensor(),
    T.RandomApply([T.Cast(), T.Resize(4)], 1),
]


@pytest.mark.parametrize("step", CHANNELS_LAST, ids=lambda step: type(step).__name__)
def test_a_list_with_a_step_on_the_wrong_side_of_to_tensor_is_refused_at_once(step):
    with pytest.raises(mx.MXNetError, match="ToTensor has put the channels first"):
        T.Compose([T.Compose([T.ToTensor(), T.Normalize()]), step])


@pytest.mark.parametrize("shape", [(3, 6, 8), (1, 6, 8), (2, 3, 6, 8)])
def test_channels_first_are_refused_by_whatever_needs_them_last(shape):
    functions = [
        lambda x: mx.image.imresize(x, 2, 2),
        lambda x: mx.image.resize_short(x, 2),
        lambda x: mx.image.fixed_crop(x, 0, 0, 1, 1),
        lambda x: mx.image.copyMakeBorder(x, 1, 1, 1, 1),
        lambda x: mx.image.color_normalize(x, np.ones(3)),
        mx.image.HorizontalFlipAug(1),
    ]
    for step in CHANNELS_LAST + functions:
        with pytest.raises(mx.MXNetError, match="before ToTensor"):
            step(mx.nd.ones(shape))


def test_orders_that_are_right_are_accepted():
    back = T.Compose([T.ToTensor(), lambda x: x.transpose((1, 2, 0)), T.Resize(4)])
    assert back(IMAGE).shape == (4, 4, 3)
    assert T.Compose([T.ToTensor(), T.RandomBrightness(0.1), T.Rotate(9)])(IMAGE).shape == (3, 6, 8)
    assert T.Resize(8)(mx.nd.ones((4, 4, 64))).shape == (8, 8, 64)


def test_rotating_refuses_channels_last():
    with pytest.raises(mx.MXNetError, match="ToTensor first"):
        T.Rotate(9)(IMAGE.astype("float32"))
