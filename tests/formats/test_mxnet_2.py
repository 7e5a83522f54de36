"""What MXNet 2.0.0b1 spells in ways of its own. It wrote `mxnet2/sparse.npz`."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid._files.reader import FormatError

SPARSE = Path(__file__).with_name("mxnet2") / "sparse.npz"
X = np.float32([[1.5, -2.25, 0.75], [4, 0, -1]])
FULL = {"shape": "[2]", "int_value": "-3", "uint_value": "0", "double_value": "2.5"}


def test_sparse_arrays_load_beside_dense_ones():
    found = mx.nd.load(SPARSE)
    some, none = [[0, 0, 0], [2, 0, 3]], [[0, 0, 0]] * 2
    assert [(name, x.stype, x.asnumpy().tolist()) for name, x in found.items()] == [
        ("c", "csr", some),
        ("r", "row_sparse", some),
        ("z", "csr", none),
        ("y", "row_sparse", none),
        ("d", "default", [1, 1]),
    ]
    assert mx.npx.load(SPARSE)["c"].tolist() == some


@pytest.mark.parametrize(
    "part, values",
    [("indices", [0, 3]), ("indices", [0.0, 2.0]), ("shape", [2, -3]), ("indptr", None)],
)
def test_a_sparse_array_whose_parts_do_not_fit_is_refused(tmp_path, part, values):
    with zipfile.ZipFile(SPARSE) as good, zipfile.ZipFile(tmp_path / "bad.npz", "w") as bad:
        for name in good.namelist():
            if name != f"c/{part}.npy":
                bad.writestr(name, good.read(name))
            elif values is not None:
                np.save(stream := io.BytesIO(), values)
                bad.writestr(name, stream.getvalue())
    with pytest.raises(FormatError, match=r"bad\.npz"):
        mx.nd.load(tmp_path / "bad.npz")


def test_dense_arrays_that_only_have_such_names_stay_apart(tmp_path):
    names = ["w/data", "w/indices", "w/shape", "w/format"]
    np.savez(tmp_path / "a.npz", **dict.fromkeys(names, X))
    assert list(mx.nd.load(tmp_path / "a.npz")) == names


@pytest.mark.parametrize(
    "op, attrs, inputs, expected",
    [
        ("Concat", {"dim": "None", "num_args": "2"}, [X, X], np.concatenate([X, X], None)),
        ("sort", {"axis": "-1", "is_ascend_s": "1"}, [X], np.sort(X)),
        ("argsort", {"axis": "-1", "dtype": "int64", "is_ascend_s": "0"}, [X], np.argsort(-X)),
        ("_npi_around", {"decimal": "0"}, [X], X.round()),
        (
            "_npi_arange",
            {"start": "0", "stop": "3", "infer_range": "0", "repeat": "1"},
            [],
            [0, 1, 2],
        ),
        ("_npi_full", {**FULL, "dtype": "float32", "value_type": "2"}, [], [2.5, 2.5]),
        ("_npi_full", {**FULL, "dtype": "int64", "value_type": "0"}, [], [-3, -3]),
        (
            "Deconvolution",
            {"kernel": "[2]", "stride": "[2]", "num_filter": "1", "target_shape": "None"},
            [X[None, :1], np.float32([[[1, 10]]])],
            np.kron(X[None, :1], [1, 10]),
        ),
    ],
)
def test_its_settings_are_understood(op, attrs, inputs, expected):
    arrays = {f"x{n}": mx.nd.array(each) for n, each in enumerate(inputs)}
    nodes = [{"op": "null", "name": name, "inputs": []} for name in arrays]
    reads = [[n, 0, 0] for n in range(len(nodes))]
    nodes.append({"op": op, "name": "y", "attrs": attrs, "inputs": reads})
    symbol = mx.sym.load_json(json.dumps({"nodes": nodes, "heads": [[len(inputs), 0, 0]]}))
    assert symbol.eval(**arrays)[0].tolist() == np.asarray(expected).tolist()
