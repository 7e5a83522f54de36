"""The library of "Dive into Deep Learning" trains its models, with `import mxnet` meaning us."""

import importlib.util
import subprocess
import sys

import pytest

SCRIPT = """
from d2l import mxnet as d2l
from mxnet import np, npx

npx.set_np()
d2l.ProgressBoard.draw = lambda *args, **kwargs: None

model = d2l.LinearRegressionScratch(2, lr=0.03)
data = d2l.SyntheticRegressionData(w=np.array([2, -3.4]), b=4.2)
d2l.Trainer(max_epochs=6).fit(model, data)
print([round(float(x), 1) for x in (*model.w.reshape(-1), model.b)])

d2l.TimeMachine._download = lambda self: "a time machine " * 60
data = d2l.TimeMachine(batch_size=64, num_steps=12, num_train=640, num_val=64)
model = d2l.RNNLM(d2l.GRU(32, num_layers=1), len(data.vocab), lr=4)
d2l.Trainer(max_epochs=20, gradient_clip_val=1).fit(model, data)
print(model.predict("a time", 8, data.vocab))

truth = np.array([[[0, 0.1, 0.1, 0.5, 0.9], [1, 0.55, 0.2, 0.9, 0.9]]])
anchors = np.array([[[0.6, 0.2, 0.9, 0.9], [0, 0, 0.1, 0.1], [0.1, 0.2, 0.5, 0.9]]])
print(repr(d2l.multibox_target(anchors, truth)[2]))
"""


@pytest.mark.skipif(not importlib.util.find_spec("d2l"), reason="pip install --no-deps d2l")
def test_regression_a_language_model_and_anchor_boxes(tmp_path, pytestconfig):
    (tmp_path / "book.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "tinyhybrid", tmp_path / "book.py"]
    printed = subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath)
    assert printed.splitlines() == [
        "[2.0, -3.4, 4.2]",
        "a time machine",
        "array([[2, 0, 1]], dtype=int32)",
    ]
