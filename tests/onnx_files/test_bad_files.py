"""A file that is damaged, or asks for too much, is refused in clear words."""

import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid._files.reader import FormatError

onnx = pytest.importorskip("onnx")
HEAD = '<ir_version: 9, opset_import: ["" : 20, "own" : 1]> net (float[2] x) => (float[2] y)'


def model_of(nodes="y = Add (x, w)", functions=""):
    model = onnx.parser.parse_model(f"{HEAD} {{ {nodes} }} {functions}")
    del model.opset_import[2 if "own." in nodes else 1 :]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    return model


def function(name, nodes):
    return f'<domain: "own", opset_import: ["" : 20, "own" : 1]> {name} (p) => (q) {{ {nodes} }}'


def kept_outside(location, **entries):
    model = model_of()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


@pytest.fixture
def load(tmp_path):
    (tmp_path / "model").mkdir()

    def from_file(data):
        path = tmp_path / "model" / "net.onnx"
        path.write_bytes(data if isinstance(data, bytes) else data.SerializeToString())
        return mx.onnx.load(path)

    return from_file


def test_a_file_that_is_cut_short_anywhere_is_refused(load):
    data = model_of().SerializeToString()
    assert load(data)(mx.np.ones(2)).tolist() == [2, 3]
    for size in range(len(data)):
        with pytest.raises(FormatError, match=r"cannot read .*net.onnx: .*(cut short|empty)"):
            load(data[:size])


def test_changed_bytes_give_a_model_or_one_of_our_errors(load):
    nodes = """a = Concat <axis = 0> (x, w) s = Constant <value_ints = [1, 1, -1]> ()
        b = Reshape (a, s) c = MaxPool <kernel_shape = [2], auto_pad = "VALID"> (b) y = Neg (c)"""
    data, chance, refused = model_of(nodes).SerializeToString(), random.Random(0), 0
    for _ in range(450):
        changed = bytearray(data)
        changed[chance.randrange(len(data))] = chance.choice(
            [0, 1, 2, 7, 127, chance.randrange(256)]
        )
        try:
            load(bytes(changed))(mx.np.ones(2))
        except mx.MXNetError:
            refused += 1
    assert 150 < refused < 450


@pytest.mark.parametrize(
    "data, words",
    [
        (b"<!DOCTYPE html><html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (pickle.dumps(print), "pickle"),
        (b"PK\3\4archive/data.pkl", "zip archive"),
    ],
)
def test_another_kind_of_file_is_called_what_it_is(load, data, words):
    with pytest.raises(FormatError, match=words):
        load(data)


DOUBLING = [function(f"F{i}", f"r = own.F{i + 1} (p) q = own.F{i + 1} (r)") for i in range(60)]
BRANCH = "t () => (float[2] r) { r = Neg (y) }"


@pytest.mark.parametrize(
    "nodes, functions, words",
    [
        ("a = Add (x, y) y = Neg (a)", "", "cycle"),
        ("y = Neg (y)", "", "cycle: 'y' depends on itself"),
        (f"y = If <then_branch = {BRANCH}, else_branch = {BRANCH}> (x)", "", "cycle"),
        ("y = own.F (x)", function("F", "q = own.F (p)"), "function 'F' calls itself"),
        ("y = own.F0 (x)", " ".join(DOUBLING), "nodes, and the limit is 200,000"),
        ("y = Neg (z)", "", "'z', which nothing defines"),
        ("y = Neg (x) y = Abs (x)", "", "defines 'y' twice"),
        ("y = Add (x)", "", "cannot have 1 input"),
        ("y = Concat (x, x)", "", "lacks its attribute axis"),
        ("y = Softmax <axis = 0.5> (x)", "", "attribute as its 'axis'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_graph_is_refused(load, nodes, functions, words):
    with pytest.raises(FormatError, match=words):
        load(model_of(nodes, functions))


def test_all_that_is_missing_is_named_at_once():
    nodes = 'a = own.PyOp (x) b = DFT (a) c = Cast <to = 16> (b) y = Gelu <approximate = "z"> (c)'
    with pytest.raises(NotImplementedError, match=r"own.PyOp.*DFT.*BFLOAT16.*Gelu with the approx"):
        mx.onnx.load(model_of(nodes))


def test_an_opset_from_the_future_is_refused():
    model = model_of()
    model.opset_import[0].version = 99
    with pytest.raises(NotImplementedError, match="opset 99"):
        mx.onnx.load(model)


@pytest.mark.parametrize("dims", [[10**6, 10**6], [2**62, 2**62], [-1], [3], [1] * 99])
def test_an_array_must_have_the_size_that_it_claims(load, dims):
    model = model_of()
    model.graph.initializer[0].dims[:] = dims
    with pytest.raises(FormatError, match=r"not an array of|not a possible shape"):
        load(model)


def test_a_file_past_the_formats_limit_is_not_read(tmp_path):
    with open(tmp_path / "large.onnx", "wb") as file:
        file.truncate(2**31)
    with pytest.raises(FormatError, match="at most 2 GiB"):
        mx.onnx.load(tmp_path / "large.onnx")


def test_weights_are_read_only_from_the_models_folder(tmp_path, load):
    data = np.float32([0, 5, 6]).tobytes()
    for name in "model/weights", "other", "model2":
        (tmp_path / name).write_bytes(data)
    assert load(kept_outside("weights", offset=4, length=8))(mx.np.ones(2)).tolist() == [6, 7]
    (tmp_path / "model/link").symlink_to(tmp_path / "other")
    (tmp_path / "model/up").symlink_to(tmp_path)
    for location in "../other", "../model2", tmp_path / "other", "link", "up/other", "":
        with pytest.raises(FormatError, match="outside the model's folder"):
            load(kept_outside(location))
    for model, words in [
        (kept_outside("absent"), "missing"),
        (kept_outside("weights", offset=8), "cut short"),
        (kept_outside("weights", offset=-4), "cut short"),
        (kept_outside("weights", length=10**12), "not an array"),
    ]:
        with pytest.raises(FormatError, match=words):
            load(model)
    with pytest.raises(FormatError, match="has no folder"):
        mx.onnx.load(kept_outside("weights"))


def test_many_arrays_cannot_multiply_one_small_file(tmp_path, load, monkeypatch):
    monkeypatch.setattr("tinyhybrid._files.reader.FREE_EXPANSION", 0)
    (tmp_path / "model/weights").write_bytes(bytes(8))
    model = kept_outside("weights")
    for number in range(200):
        model.graph.initializer.append(model.graph.initializer[0])
        model.graph.initializer[-1].name = f"w{number}"
    with pytest.raises(FormatError, match="would expand"):
        load(model)


def test_without_the_package_only_its_use_fails():
    code = "import sys; sys.modules['onnx'] = None; import tinyhybrid as mx; mx.onnx.load('a.onnx')"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install "tinyhybrid[onnx]"' in error
