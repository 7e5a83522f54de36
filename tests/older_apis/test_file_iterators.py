import colorsys
from pathlib import Path

import numpy as np
import pytest
from older_apis.programs import write_images

import tinyhybrid as mx
from tinyhybrid.io._augmentation import shifted


def rows_of(text, **options):
    Path("a.txt").write_bytes(text.encode())
    data = mx.io.LibSVMIter("a.txt", (3,), **options)
    return [(*x.label[0].tolist(), x.data[0].asnumpy().ravel().tolist()) for x in data]


@pytest.mark.parametrize(
    "text",
    [
        "1 0:0.5 2:2\n-1\n",
        "\ufeff+1\t2:2\t0:.5  \r\n\r\n-1",
        "Saved at 10:30\nlabel features\n# a note\n1 qid:7 0:5e-1 2:2 # another\n-1\n",
        "1,0:0.5,2:2\n,,\n-1,,\n",
        '"1";"0:0.5";"2:2"\n"-1";;\n',
    ],
)
def test_libsvm_files_are_read_however_they_were_saved(text):
    assert rows_of(text) == [(1, [0.5, 0, 2]), (-1, [0, 0, 0])]


@pytest.mark.parametrize(
    "text, message",
    [
        ("1 0:1\n1 3:1\n", "line 2: it has the column 3.*counts from 1"),
        ("1 1:1 1:2\n", "column 1 twice"),
        ("1 0:0,5\n", "point for decimals"),
        ("1,2 0:1\n", "label must be one number"),
        ("0:1 1:1\n", "label must be one number"),
        ("cat 0:1\n1 0:1\n", "line 1: its label"),
        ("1 0:1e99\n", "dtype can hold"),
        ("1 0.5 2\n", "CSVIter"),
        ("16777217 0:1\n", "would become"),
        ("\n", "no line such as"),
    ],
)
def test_a_libsvm_file_that_could_be_misread_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        rows_of(text)


def test_the_parts_of_a_folder_hold_each_sample_once():
    Path("data").mkdir()
    Path("data/a").write_text("0\n1\n2\n")
    Path("data/b").write_text("3\n4\n")
    parts = [mx.io.LibSVMIter("data", 3, num_parts=2, part_index=n) for n in range(2)]
    assert [[x.label[0].asscalar() for x in part] for part in parts] == [[0, 1], [2, 3, 4]]


def images(shape=(3, 8, 12), batch_size=5, **options):
    return mx.io.ImageRecordIter("a.rec", shape, batch_size, **options)


def first(*args, **options):
    return images(*args, **options).next().data[0].asnumpy().transpose(0, 2, 3, 1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_every_epoch_has_every_image(shuffle):
    write_images(mx)
    data, epochs = images(batch_size=3, shuffle=shuffle, seed=0), []
    for _ in range(4):
        epochs.append([n for x in data for n in x.index[: 3 - x.pad].tolist()])
        data.reset()
    assert all(sorted(each) == [10, 11, 12, 13, 14] for each in epochs)
    assert (epochs != [sorted(epochs[0])] * 4) == shuffle


def test_turning_is_anticlockwise_about_the_middle():
    pixels = write_images(mx, shape=(8, 8))
    assert (first((3, 8, 8), rotate=90, inter_method=0) == np.rot90(pixels, axes=(1, 2))).all()


def test_random_crops_and_mirrors_are_parts_of_the_image():
    pixels = write_images(mx)[0]
    windows = [pixels[y : y + 7, x : x + 11] for y in range(2) for x in range(2)]
    possible = {each.tobytes() for each in windows + [each[:, ::-1] for each in windows]}
    crops = first((3, 7, 11), 400, rand_crop=True, rand_mirror=True, seed_aug=0)[::5]
    assert {each.astype("uint8").tobytes() for each in crops} == possible


@pytest.mark.parametrize(
    "options",
    [
        {"max_rotate_angle": 30},
        {"max_shear_ratio": 0.5},
        {"max_aspect_ratio": 0.5},
        {"min_random_scale": 0.5, "max_random_scale": 2},
        {"random_resized_crop": True, "min_random_area": 0.2, "inter_method": 10},
        *({name: 0.5} for name in ("brightness", "contrast", "saturation", "pca_noise")),
        *({f"random_{name}": 40} for name in "hsl"),
        {"max_random_contrast": 0.5},
        {"max_random_illumination": 40},
    ],
    ids=str,
)
def test_each_augmentation_varies_and_follows_its_seed(options):
    write_images(mx)
    one, same, other = (first(seed_aug=seed, **options) for seed in (1, 1, 2))
    assert (one == same).all() and abs(one - other).mean() > 0.5


def test_threads_change_no_image():
    write_images(mx)
    options = {"resize": 70, "rand_crop": True, "random_l": 30, "seed": 1}
    one, several = (first((1, 64, 64), preprocess_threads=n, **options) for n in (1, 4))
    assert (one == several).all()


def test_hue_saturation_and_lightness_are_pythons():
    colours = np.random.default_rng(0).random((50, 3))
    moved = [np.add(colorsys.rgb_to_hls(*each), (0.3, -0.1, 0.2)) for each in colours]
    expected = [colorsys.hls_to_rgb(h % 1, *np.clip(others, 0, 1)) for h, *others in moved]
    np.testing.assert_allclose(shifted(colours[None], 0.3, 0.2, -0.1)[0], expected, atol=1e-6)


def test_a_missing_mean_image_is_made():
    pixels = write_images(mx)
    np.testing.assert_allclose(first(mean_img="mean.bin"), pixels - pixels.mean(0), atol=1e-4)
    with pytest.raises(ValueError, match="Delete it"):
        first((3, 4, 4), mean_img="mean.bin")


def test_mistakes_with_images_are_named():
    write_images(mx)
    with pytest.warns(UserWarning, match="Did you mean 'rand_mirror'"):
        images(and_mirror=True)
    for options, message in [
        ({"shape": (8, 12, 3)}, "channels, height, width"),
        ({"label_width": 2}, "has 1 label"),
        ({"dtype": "uint8", "mean_r": 9}, "cannot hold"),
        ({"min_crop_size": 4}, "max_crop_size"),
        ({"num_parts": 2, "part_index": 2}, "no part number 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            first(**options)
    Path("a.rec").write_bytes(Path("a.rec").read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"a\.rec"):
        first()
