"""Images from cameras, scanners and labelling tools, and the folders and lists that hold them."""

import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import tinyhybrid as mx
from tinyhybrid.gluon.data import vision

PHOTO = np.random.default_rng(0).integers(0, 256, (48, 32, 3), "uint8")
equal = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, *args, **options):
    return mx.image.imread(name, *args, **options).asnumpy()


@pytest.mark.parametrize(
    "name, dtype",
    [("a.png", "u2"), ("a.tif", ">u2"), ("a.tif", "i4"), ("a.tif", "f4")],
)
def test_a_deep_mask_keeps_its_classes(name, dtype):
    classes = [[0, 1, 7, 255]]
    Image.fromarray(np.array(classes, dtype)).save(name)
    equal(read(name, 0), np.uint8(classes)[..., None], strict=True)
    equal(read(name), np.dstack([classes] * 3))


@pytest.mark.parametrize(
    "name, values",
    [
        ("a.png", np.uint16([[0, 1, 300]])),
        ("a.png", np.uint16([[0, 1, 2, 65535]])),
        ("a.png", np.uint16([[7, 26001, 26002, 26003]])),
        ("a.tif", np.arange(4096, dtype="uint16").reshape(64, 64)),
        ("a.tif", np.int32([[-1000, 0, 70000]])),
        ("a.tif", np.float32([[0, 0.5, 1]])),
        ("a.tif", np.float32([[0, np.nan, 2]])),
    ],
)
def test_what_bytes_cannot_hold_is_refused_and_can_be_had_as_stored(name, values):
    Image.fromarray(values).save(name)
    with pytest.raises(mx.MXNetError, match=rf"(?s){name}.*-bit.*flag=-1"):
        read(name, 0)
    equal(read(name, -1)[..., 0], values, strict=True)


def test_a_mask_with_the_usual_palette_gives_classes_as_grey_and_colours_as_rgb():
    mask = Image.fromarray(np.uint8([[0, 1, 2]]))
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    mask.save("a.png")
    equal(read("a.png", 0).ravel(), [0, 1, 2])
    equal(read("a.png")[0], [[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    mask.putpalette([255, 255, 255, 0, 0, 0, 9, 9, 9])
    mask.save("a.png")
    equal(read("a.png", 0).ravel(), [255, 0, 9])


def test_a_16_bit_photo_is_as_bright_as_its_8_bit_twin():
    grey = PHOTO[..., :1]
    Image.fromarray(grey[..., 0] * np.uint16(257)).save("a.png")
    equal(read("a.png", 0), grey)
    steps = vision.transforms.Compose([vision.transforms.Resize(9), vision.transforms.ToTensor()])
    deep, plain = (steps(mx.image.imread("a.png", flag)).asnumpy() for flag in (-1, 0))
    np.testing.assert_allclose(deep, plain, atol=1 / 255)


def test_pictures_that_would_come_out_blank_or_in_part_are_refused(tmp_path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0))  # 16-bit RGB
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, 5, 5, 5)))
    (tmp_path / "deep.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")
    )
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [0, 0, 0, 255]]])).save("ink.png")
    page = Image.fromarray(PHOTO)
    page.save("stack.tif", save_all=True, append_images=[page])
    for name, cause in ("deep.png", "16-bit"), ("ink.png", "transparency"), ("stack.tif", "pages"):
        with pytest.raises(mx.MXNetError, match=cause):
            read(name)
    page.save("preview.tif", save_all=True, append_images=[page.resize((4, 6))])
    equal(read("preview.tif"), PHOTO)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_turn_can_be_switched_off(name, orientation):
    image = Image.fromarray(PHOTO)
    image.getexif()[0x0112] = orientation
    image.save(name, exif=image.getexif())
    equal(read(name), ImageOps.exif_transpose(image))
    equal(read(name, upright=False), PHOTO)


def test_damaged_exif_data_does_not_spoil_a_picture():
    Image.fromarray(PHOTO).save("a.png", exif=b"Exif\0\0no such thing")
    equal(read("a.png"), PHOTO)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_keeps_what_is_there(tmp_path, progressive):
    Image.fromarray(PHOTO).save("a.jpg", progressive=progressive)
    whole, data = read("a.jpg"), (tmp_path / "a.jpg").read_bytes()
    with mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w") as writer:
        for key, end in enumerate((-2, -30, 100)):
            writer.write_idx(key, mx.recordio.pack((0, 0, 0, 0), data[:end]))
    dataset = vision.ImageRecordDataset("a.rec")
    for index, rows in (0, 48), (1, 16):
        with pytest.warns(UserWarning, match=rf"record {index} of a\.rec is cut short"):
            np.testing.assert_allclose(
                dataset[index][0].asnumpy()[:rows], whole[:rows], atol=4 * index
            )
    with pytest.raises(mx.MXNetError, match="record 2"):
        dataset[2]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PHOTO).save(folder / name, "JPEG")


@pytest.mark.filterwarnings("error")
def test_every_image_under_a_class_is_found(tmp_path):
    make(tmp_path, "a/1.jfif", "a/2", "a/x/y/3.JPE", "b/images/4.jpg_large", "b/5.jpg")
    (tmp_path / "b/5.HEIC").touch()
    dataset = vision.ImageFolderDataset(tmp_path)
    assert [(image.shape, label) for image, label in dataset] == [
        (PHOTO.shape, label) for label in (0, 0, 0, 1, 1)
    ]


@pytest.mark.parametrize(
    "names, cause",
    [
        (["a/1.jpg", "a/2.heic"], r"2\.heic"),
        (["a/1.jpg", "2.jpg"], r"2\.jpg is in no class"),
        (["train/a/1.jpg", "train/b/2.jpg", "test/3.jpg"], "train could be one class"),
        (["pets/a/1.jpg", "pets/b/2.jpg"], "the classes a, b"),
    ],
)
def test_a_folder_leaves_out_no_image_and_guesses_no_class(tmp_path, names, cause):
    make(tmp_path, *names)
    with pytest.raises(mx.MXNetError, match=cause):
        vision.ImageFolderDataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "0\t1.5\ta/x, y.jpg\n1\t2\ta/#2.jpg\n",
        '\ufeffid\tlabel\tpath\r\n"0"\t"1.5"\t"a/x, y.jpg"\t\r\n1\t2\ta\\#2.jpg\t\r\n\t\t\t\r\n',
        '0,1.5,"a/x, y.jpg"\n1,2,a/#2.jpg',
        "0;1,5;a/x, y.jpg\n1;2;a/#2.jpg\n",
    ],
)
def test_a_list_may_have_been_through_a_spreadsheet(tmp_path, text):
    make(tmp_path, "a/x, y.jpg", "a/#2.jpg")
    (tmp_path / "a.lst").write_bytes(text.encode())
    assert [label.tolist() for _, label in vision.ImageListDataset(".", "a.lst")] == [[1.5], [2]]


def test_a_list_keeps_large_labels_and_names_a_bad_one(tmp_path):
    make(tmp_path, "a.jpg")
    frame = pd.DataFrame({"label": [20_000_001], "path": ["a.jpg"]}, index=[9])
    assert vision.ImageListDataset(".", frame)[0][1].tolist() == [20_000_001]
    (tmp_path / "a.lst").write_text("0\t1\ta.jpg\n\n1\tcat\ta.jpg\n")
    with pytest.raises(mx.MXNetError, match=r"a\.lst, line 3: the label 'cat'"):
        vision.ImageListDataset(".", "a.lst")
