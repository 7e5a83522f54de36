import gzip
import io
import json
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid._files import list_format, numpy_files, pictures, reader
from tinyhybrid._files.arrays import FormatError, Sparse, load_arrays, save_arrays
from tinyhybrid._files.idx import load_idx

X = np.arange(6, dtype="float32").reshape(2, 3)
TAIL = struct.pack("<3i", 1, 0, 0) + X.tobytes()
CURRENT = struct.pack("<I2i2q", 0xF993FAC9, 0, 2, 2, 3) + TAIL


def list_file(record):
    return struct.pack("<3Q", 0x112, 0, 1) + record + struct.pack("<2Q", 1, 1) + b"x"


def npz(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def safetensors(dtype, shape, data):
    header = {"x": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}
    text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
    return struct.pack("<Q", len(text)) + text + data


def sparse_record(storage, stored_shape, values, *indexes):
    head = struct.pack(
        f"<I2i{len(stored_shape)}q", 0xF993FAC9, storage, len(stored_shape), *stored_shape
    )
    head += struct.pack("<i2q3i", 2, 2, 3, 1, 0, 0)
    head += b"".join(struct.pack("<2iq", 6, 1, len(each)) for each in indexes)
    return head + np.float32(values).tobytes() + b"".join(np.int64(i).tobytes() for i in indexes)


DIALECTS = {
    "current": list_file(CURRENT),
    "numpy_mode": list_file(struct.pack("<I2i2q", 0xF993FACA, 0, 2, 2, 3) + TAIL),
    "no_storage": list_file(struct.pack("<Ii2q", 0xF993FAC8, 2, 2, 3) + TAIL),
    "oldest": list_file(struct.pack("<3I", 2, 2, 3) + TAIL),
    "row_sparse": list_file(sparse_record(1, (2, 3), X, [0, 1])),
    "csr": list_file(sparse_record(2, (5,), [1, 2, 3, 4, 5], [0, 2, 5], [1, 2, 0, 1, 2])),
    "npz": npz(x=X),
    "deflated_fortran_big_endian": npz(np.savez_compressed, x=np.asfortranarray(X, ">f4")),
    "safetensors": safetensors("F32", [2, 3], X.tobytes()),
    "bfloat16": safetensors("BF16", [2, 3], X.view("<u2")[:, 1::2].tobytes()),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_loads(name):
    np.testing.assert_array_equal(
        mx.nd.load_frombuffer(DIALECTS[name])["x"].asnumpy(), X, strict=True
    )


@pytest.mark.parametrize("name", ["current", "row_sparse", "csr"])
def test_what_we_write_is_mxnets_format_byte_for_byte(tmp_path, name):
    (tmp_path / "in").write_bytes(DIALECTS[name])
    loaded = load_arrays(tmp_path / "in")
    assert isinstance(loaded["x"], Sparse) == (name != "current")
    save_arrays(tmp_path / "out", loaded)
    assert (tmp_path / "out").read_bytes() == DIALECTS[name]


@pytest.mark.parametrize("name", ["a.params", "ü.safetensors"])
def test_all_dtypes_scalars_and_empty_arrays_come_back(tmp_path, name):
    arrays = {code: X.T.astype(code) for code in "efdbBhHiIqQ?"}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "int32"), "权重": X}
    save_arrays(tmp_path / name, arrays)
    loaded = load_arrays(tmp_path / name)
    assert list(loaded) == list(arrays)
    for key, array in arrays.items():
        np.testing.assert_array_equal(loaded[key], array, strict=True)


def test_numpy_reads_what_savez_and_save_write(tmp_path):
    x = mx.np.array(X)
    mx.npx.savez(tmp_path / "a.npz", x, file=x + 1)
    mx.npx.save(tmp_path / "a.npy", x)
    mx.npx.save(tmp_path / "plain", x)
    with np.load(tmp_path / "a.npz") as loaded:
        np.testing.assert_array_equal([loaded["arr_0"], loaded["file"]], [X, X + 1])
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), X)
    assert [type(each) for each in mx.npx.load(tmp_path / "plain")] == [mx.np.ndarray]


@pytest.mark.parametrize("data", [X, [1], {1: mx.nd.ones(1)}, None])
def test_saving_something_else_is_refused_and_writes_nothing(tmp_path, data):
    with pytest.raises(TypeError):
        mx.nd.save(tmp_path / "a", data)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (b'{"nodes": []}', "JSON"),
        (pickle.dumps([1]), "pickle"),
        (npz(x=np.array([{}])), "pickled"),
        (npz(x=np.array(["text"])), "not of real numbers"),
        (list_file(struct.pack("<3I", 2, 2**20, 2**20) + TAIL), "cut short"),
        (list_file(sparse_record(1, (2, 3), X, [0, 2])), "indices"),
        (safetensors("F32", [2**20, 2**20], b""), "cut short or damaged"),
    ],
    ids=lambda each: each if isinstance(each, str) else "file",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.params").write_bytes(content)
    with pytest.raises(FormatError, match=rf"bad\.params: .*{cause}") as caught:
        mx.nd.load(tmp_path / "bad.params")
    assert "test_arrays.py" in str(caught.value)


@pytest.mark.parametrize("name", DIALECTS)
def test_damage_anywhere_gives_arrays_or_a_format_error(name):
    good, rng = DIALECTS[name], np.random.default_rng(0)
    for position in range(len(good)):
        with pytest.raises(FormatError):
            mx.nd.load_frombuffer(good[:position])
        for byte in (0, 255, rng.integers(256)):
            try:
                found = mx.nd.load_frombuffer(
                    good[:position] + bytes([byte]) + good[position + 1 :]
                )
            except FormatError as error:
                assert "the buffer" in str(error)
            else:
                assert isinstance(found, (dict, list))


def test_expansion_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "FREE_EXPANSION", 1000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 10**6) + bytes(10**6)))
    with pytest.raises(FormatError, match="would expand"):
        load_idx(tmp_path / "a.gz")
    with pytest.raises(FormatError, match="would expand"):
        mx.nd.load_frombuffer(npz(np.savez_compressed, x=np.zeros(10**6)))


def test_a_pytorch_checkpoint_is_recognised(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    with pytest.raises(FormatError, match="PyTorch"):
        mx.nd.load(tmp_path / "model.pt")


@pytest.mark.parametrize("name", ["a.params", "a.safetensors", "a.npz", "a.idx", "a.idx.gz"])
def test_a_large_file_that_is_damaged_at_its_end_is_refused_before_it_is_loaded(
    tmp_path, monkeypatch, name
):
    monkeypatch.setattr(reader, "FREE_EXPANSION", 1000)
    path, large = tmp_path / name, np.random.default_rng(0).integers(256, size=10**7, dtype="u1")
    if "idx" in name:
        data = struct.pack(">2I", 0x801, large.size) + large.tobytes() + b"?"
        path.write_bytes(gzip.compress(data, 0) if name.endswith("gz") else data)
    elif name == "a.npz":
        path.write_bytes(npz(a=large, b=X).replace(X.tobytes(), bytes(X.nbytes)))
    else:
        save_arrays(path, {"a": large, "b": large[:9]})
        path.write_bytes(path.read_bytes()[:-1])
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=r"cut short|longer than"):
            (load_idx if "idx" in name else load_arrays)(path)
        assert tracemalloc.get_traced_memory()[1] < large.size / 2
    finally:
        tracemalloc.stop()


def test_large_compressed_files_still_load_after_their_check(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "FREE_EXPANSION", 2)
    (tmp_path / "a.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 3) + b"\1\2\3"))
    assert load_idx(tmp_path / "a.gz").tolist() == [1, 2, 3]
    assert mx.nd.load_frombuffer(npz(np.savez_compressed, x=X))["x"].tolist() == X.tolist()


@pytest.mark.parametrize(
    "module, limit, write",
    [
        (list_format, "MOST_SPARSE", lambda path, x: mx.nd.save(path, [x.tostype("csr")] * 3)),
        (list_format, "MOST_NAME_BYTES", lambda path, x: mx.nd.save(path, {"abc": x})),
        (numpy_files, "MOST_MEMBERS", lambda path, x: mx.npx.savez(path, x, x, x)),
        (numpy_files, "MOST_DIRECTORY", lambda path, x: mx.npx.savez(path, x)),
    ],
)
def test_a_file_past_a_limit_is_neither_read_nor_written(
    tmp_path, monkeypatch, module, limit, write
):
    write(tmp_path / "old.npz", mx.nd.array(X))
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(FormatError, match=r"(?s)old\.npz.*limit.*test_arrays\.py"):
        mx.nd.load(tmp_path / "old.npz")
    with pytest.raises(mx.MXNetError, match="could not be loaded again"):
        write(tmp_path / "new.npz", mx.nd.array(X))
    assert [path.name for path in tmp_path.iterdir()] == ["old.npz"]


def test_endless_gzip_padding_is_refused(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 0)) + bytes(10**5))
    with pytest.raises(FormatError, match=r"(?s)padding.*test_arrays\.py"):
        load_idx(tmp_path / "a.gz")


def test_an_image_past_the_limit_is_refused(monkeypatch):
    pytest.importorskip("PIL")
    monkeypatch.setattr(pictures, "MOST_PIXELS", 5)
    with pytest.raises(FormatError, match="6 pixels"):
        pictures.decode(b"P5 2 3 255 " + bytes(6), 0)


def test_the_safetensors_library_reads_ours_and_we_read_its(tmp_path):
    from safetensors.numpy import load_file, save_file

    arrays = {f"layer{n}": X.T[::-1].astype("bd"[n % 2]) + n for n in range(12, 0, -1)}
    save_arrays(tmp_path / "a.safetensors", {name: x[::2] for name, x in arrays.items()})
    assert list(load_arrays(tmp_path / "a.safetensors")) == list(arrays)
    save_file(load_file(tmp_path / "a.safetensors"), tmp_path / "b", {"format": "pt"})
    loaded = mx.nd.load(tmp_path / "b")
    for name, array in arrays.items():
        loaded[name] += 1  # the memory is our own
        np.testing.assert_array_equal(loaded[name].asnumpy(), array[::2] + 1, strict=True)


def test_importing_the_package_loads_no_library_for_files():
    code = "import sys, tinyhybrid.gluon.utils, tinyhybrid.ndarray; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"requests", "safetensors", "tqdm"} & set(loaded)
