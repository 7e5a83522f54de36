"""A record file is replaced when the writing went well, however it ends, and only then."""

import subprocess
import sys

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import recordio

START = """
import sys
import tinyhybrid as mx

def begin():
    writer = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
    writer.write_idx(7, b"new")
    return writer

def fail():
    writer = begin()
    1 / 0

"""
ENDINGS = {
    "writer = begin()": True,
    "writer = begin(); writer.me = writer; sys.exit()": True,
    "begin(); 1 / 0": True,
    "with begin(): sys.exit(0)": True,
    "writer = begin()\ntry: raise KeyboardInterrupt\nexcept BaseException: writer.close()": True,
    "try: open('gone')\nexcept OSError: begin()": True,
    "writer = begin()\ntry: 1 / 0\nexcept ArithmeticError: pass": True,
    "writer = begin(); 1 / 0": False,
    "writer = begin(); raise KeyboardInterrupt": False,
    "fail()": False,
    "writer = begin(); sys.exit(1)": False,
    "writer = begin(); sys.exit('no such folder')": False,
    "writer = begin(); raise SystemExit(2)": False,
    "from sys import exit\nwriter = begin(); exit(1)": False,
    "def main():\n  writer = begin(); sys.exit(1)\nmain()": False,
    "def main():\n  writer = begin(); sys.exit(0)\nmain()": True,
    "def main():\n  writer = begin()\nsys.exit(main())": True,
    "writer = begin()\ntry: sys.exit(1)\nexcept SystemExit: pass": True,
    "writer = begin(); writer.close(); sys.exit(1)": True,
    "import contextlib\nwith contextlib.suppress(ArithmeticError): fail()": False,
    "try: fail()\nexcept ArithmeticError: pass": False,
    "try: fail()\nexcept ArithmeticError as error:\n  if error:\n    print(error)": False,
    "with begin(): 1 / 0": False,
    "writer = begin()\ntry: 1 / 0\nfinally: writer.close()": False,
    "writer = begin()\ntry: 1 / 0\nexcept Exception: writer.close(); raise": False,
}


@pytest.fixture(autouse=True)
def old_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(mx.__path__[0] + "/.."))
    monkeypatch.chdir(tmp_path)
    with recordio.MXIndexedRecordIO("a.idx", "a.rec", "w") as writer:
        writer.write_idx(0, b"old")
        writer.write_idx(1, b"older")


def stored():
    reader = recordio.MXIndexedRecordIO("a.idx", "a.rec", "r")
    return {key: reader.read_idx(key) for key in reader.keys}


OLD = {0: b"old", 1: b"older"}


@pytest.mark.parametrize("ending, replaces", ENDINGS.items())
def test_only_a_writing_that_went_well_replaces_the_files(tmp_path, ending, replaces):
    (tmp_path / "make.py").write_text(START + ending)
    done = subprocess.run([sys.executable, "make.py"], capture_output=True, text=True)
    assert stored() == ({7: b"new"} if replaces else OLD), done.stderr
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.idx", "a.rec", "make.py"]


def test_after_a_write_that_failed_nothing_more_is_taken():
    resource = pytest.importorskip("resource")
    writer = recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        with pytest.raises(OSError, match=r"a\.rec"):
            writer.write_idx(0, bytes(1_000_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    with pytest.raises(mx.MXNetError, match="earlier write failed"):
        writer.write_idx(1, b"small")
    writer.close()
    assert stored() == OLD


@pytest.mark.parametrize(
    "text",
    [
        "0\t0\ta.jpg\n1\t12\t\n",
        '\ufeffkey,position\r\n"0",0\r\n1.0,12\r\n,\r\n',
        "0 0\n\n1  12",
    ],
)
def test_an_index_may_have_been_through_an_editor(tmp_path, text):
    (tmp_path / "a.idx").write_bytes(text.encode())
    assert stored() == OLD


@pytest.mark.parametrize("second", ["1", "1\t-4", "1\t1.5", "#N/A\t12", "0\t12"])
def test_a_bad_line_of_an_index_is_named(tmp_path, second):
    (tmp_path / "a.idx").write_text(f"0\t0\n{second}\n")
    with pytest.raises(mx.MXNetError, match=r"a\.idx, line 2"):
        stored()


def test_keys_come_back_as_they_were_written():
    keys = ['"a"', " b, c", "#d"]
    with recordio.MXIndexedRecordIO("a.idx", "a.rec", "w", str) as writer:
        for key in keys:
            writer.write_idx(key, b"")
        for key, cause in (("#d", "already"), ("a\tb", "tab")):
            with pytest.raises(mx.MXNetError, match=cause):
                writer.write_idx(key, b"")
    assert recordio.MXIndexedRecordIO("a.idx", "a.rec", "r", str).keys == keys


@pytest.mark.parametrize(
    "label", [2**24 + 1, -(2.0**24) - 1, [0.5, 2**31 + 5], np.int64([2**60 + 1])]
)
def test_a_whole_label_that_float32_would_change_is_refused(label):
    with pytest.raises(mx.MXNetError, match="would become"):
        recordio.pack((0, label, 0, 0), b"")


@pytest.mark.parametrize("label", [2**24, 2**30, 0.1, 1e30, 20_000_001.5, np.nan])
def test_other_labels_are_kept_as_float32(label):
    header, _ = recordio.unpack(recordio.pack((0, label, 0, 0), b""))
    np.testing.assert_equal(header.label, float(np.float32(label)))


def test_packing_an_image_loses_no_depth_in_silence():
    mask, header = np.uint16([[0, 3, 1000]]), (0, 0, 0, 0)
    unpacked = recordio.unpack_img(recordio.pack_img(header, mask, img_fmt=".png"))[1]
    np.testing.assert_array_equal(unpacked, mask, strict=True)
    for image in (mask, np.full((2, 2, 3), 0.5), np.zeros((3, 8, 8), "uint8")):
        with pytest.raises(mx.MXNetError, match=r"0 to 255|channels"):
            recordio.pack_img(header, image)
