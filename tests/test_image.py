import struct

import numpy as np
import pytest
from PIL import Image

import tinyhybrid as mx
from tinyhybrid.gluon.data import vision

ORANGE = Image.new("RGB", (4, 2), (255, 102, 0))


@pytest.mark.parametrize(
    "name, picture, colour",
    [
        ("grey.png", Image.new("L", (4, 2), 9), (9, 9, 9)),
        ("clear.png", ORANGE.convert("RGBA"), (255, 102, 0)),
        ("palette.gif", ORANGE.convert("P"), (255, 102, 0)),
        ("deep.png", Image.fromarray(np.full((2, 4), 0x8040, "uint16")), (128, 128, 128)),
        ("ink.tif", ORANGE.convert("CMYK"), (255, 102, 0)),
        ("猫.JPG", Image.new("CMYK", (4, 2), (0, 153, 255, 0)), (255, 102, 0)),
    ],
)
def test_ordinary_files_load(tmp_path, name, picture, colour):
    picture.save(tmp_path / name, quality=100)
    expected = np.full((2, 4, 3), colour, "uint8")
    np.testing.assert_array_equal(mx.image.imread(tmp_path / name).asnumpy(), expected, strict=True)
    assert (
        mx.image.imdecode((tmp_path / name).read_bytes(), to_rgb=0).tolist()
        == expected[..., ::-1].tolist()
    )
    assert mx.image.imread(tmp_path / name, 0).shape == (2, 4, 1)


def test_a_photo_is_turned_upright(tmp_path):
    exif, pixels = Image.Exif(), np.arange(6, dtype="uint8").reshape(2, 3)
    exif[0x0112] = 6  # the camera was on its side
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    assert mx.image.imread(tmp_path / "a.png", 0)[:, :, 0].tolist() == np.rot90(pixels, -1).tolist()


def test_a_folder_skips_litter_and_names_an_unreadable_file(tmp_path):
    for name in ("dog/a.JPG", "cat/b.png", ".ipynb_checkpoints/c.png", "cat/._b.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        ORANGE.save(tmp_path / name)
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "dog/notes.txt").touch()
    (tmp_path / "dog/cut.png").write_bytes((tmp_path / "cat/b.png").read_bytes()[:50])
    with pytest.warns(UserWarning, match=r"1 item.*notes\.txt"):
        dataset = vision.ImageFolderDataset(tmp_path)
    assert (dataset.synsets, [label for _, label in dataset.items]) == (["cat", "dog"], [0, 1, 1])
    assert dataset[1][0].shape == (2, 4, 3)
    with pytest.raises(mx.MXNetError, match=r"cut\.png"):
        dataset[2]
    (tmp_path / "list.lst").write_text("0\t3\t4\tcat/b.png\n")
    assert vision.ImageListDataset(tmp_path, "list.lst")[0][1].tolist() == [3, 4]


@pytest.mark.parametrize(
    "interp, width, expected",
    [
        (0, 2, [0, 200]),
        (1, 2, [50, 120]),
        (3, 1, [85]),
        (1, 8, [0, 25, 75, 125, 175, 160, 80, 40]),
    ],
)
def test_resizing_samples_at_pixel_centres(interp, width, expected):
    row = mx.nd.array([[[0], [100], [200], [40]]], dtype="uint8")
    assert mx.image.imresize(row, width, 1, interp).asnumpy().ravel().tolist() == expected


def test_a_random_crop_says_where_it_was():
    pixels = np.arange(60.0).reshape(4, 5, 3)
    part, (x, y, width, height) = mx.image.random_crop(mx.np.array(pixels), (3, 2))
    assert (type(part), width, height) == (mx.np.ndarray, 3, 2)
    assert part.tolist() == pixels[y : y + 2, x : x + 3].tolist()


def test_augmenters_and_borders():
    image = mx.nd.full((9, 7, 3), 100, dtype="uint8")
    steps = mx.image.CreateAugmenter((3, 2, 4), 5, True, True, True, np.array([0, 50, 90]), 10)
    assert mx.image.SequentialAug(steps)(image).tolist() == np.full((2, 4, 3), [10, 5, 1]).tolist()
    noisy = mx.image.CreateAugmenter((3, 2, 4), brightness=1, hue=1, pca_noise=1, rand_gray=1)
    assert np.ptp(mx.image.SequentialAug(noisy)(image).asnumpy()) == 0
    framed = mx.image.copyMakeBorder(image[:1, :1], 0, 0, 1, 0, values=(1, 2, 3))
    assert framed.tolist() == [[[1, 2, 3], [100] * 3]]


def test_records_come_back_even_if_they_hold_the_mark(tmp_path):
    mark = struct.pack("<I", 0xCED7230A)
    records = [
        mx.recordio.pack_img((0, [1, 2], 0, 0), np.full((2, 2, 3), [1, 2, 3]), img_fmt=".png")
    ]
    records += [b"", b"abcd" + mark + mark + b"e"]
    file = mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w")
    for key, record in enumerate(records):
        file.write_idx(key, record)
    file.close()
    assert list(iter(mx.recordio.MXRecordIO(tmp_path / "a.rec", "r").read, None)) == records
    image, label = vision.ImageRecordDataset(tmp_path / "a.rec")[0]
    assert (image[0, 0].tolist(), label.tolist()) == ([3, 2, 1], [1, 2])


def test_an_augmenter_follows_a_change_to_its_settings():
    image = mx.nd.ones((4, 4, 3))
    normalize, cast = mx.image.ColorNormalizeAug(0, 1), mx.image.CastAug()
    crop, jitter = mx.image.RandomSizedCropAug(2, 1, (1, 1)), mx.image.BrightnessJitterAug(0.9)
    normalize.std, cast.typ, crop.size, jitter.brightness = 4, "float64", 3, 0
    result = cast(normalize(crop(jitter(image))))
    assert result.dtype == np.float64
    np.testing.assert_allclose(result.asnumpy(), np.full((3, 3, 3), 0.25), rtol=1e-6)
