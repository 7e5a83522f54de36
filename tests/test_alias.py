import os
import subprocess
import sys

import pytest

import tinyhybrid


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(tinyhybrid.__path__[0]))

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_a_script_gets_the_same_modules_also_in_other_processes(python, tmp_path):
    (tmp_path / "train.py").write_text("""
import multiprocessing, pickle, sys
import mxnet as mx, mxnet.numpy.random, mxnet.gluon.data.vision.transforms, mxnet.nd
from mxnet.gluon.nn import Dense
import tinyhybrid

def double(n):
    import mxnet.ndarray
    return mxnet.ndarray.array([2 * n])

if __name__ == "__main__":
    assert mx is tinyhybrid and Dense is pickle.loads(b"cmxnet.gluon.nn\\nDense\\n.")
    assert mx.gluon.__name__ == mx.gluon.__spec__.name == "tinyhybrid.gluon"
    multiprocessing.set_start_method("spawn")
    dataset = mx.gluon.data.SimpleDataset([1, 2]).transform(double)
    (batch,) = mx.gluon.data.DataLoader(dataset, 2, num_workers=1)
    with multiprocessing.Pool(1) as pool:
        print(sys.argv, batch.tolist(), pool.apply_async(double, [3]).get(60).tolist())
    sys.exit(5)
""")
    done = python("-m", "tinyhybrid", "train.py", "--help", "-m")
    assert done.stdout == "['train.py', '--help', '-m'] [[2.0], [4.0]] [6.0]\n", done.stderr
    assert done.returncode == 5


def test_an_installed_mxnet_is_never_hidden_silently(python, tmp_path):
    (tmp_path / "mxnet.py").touch()
    assert python("-c", "import tinyhybrid, mxnet; print(mxnet.__name__)").stdout == "mxnet\n"
    done = python("-c", "import tinyhybrid as t; t.alias_mxnet(); import mxnet; print(mxnet is t)")
    assert (done.stdout, "not the MXNet in" in done.stderr) == ("True\n", True)
    done = python("-c", "import mxnet, tinyhybrid; tinyhybrid.alias_mxnet()")
    assert "imported already" in done.stderr


def test_the_installed_kernel_runs_a_notebooks_classes_in_workers(python, tmp_path, monkeypatch):
    from jupyter_client.manager import run_kernel

    assert python("-m", "tinyhybrid", "install-kernel", "--prefix", tmp_path).returncode == 0
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "share" / "jupyter"))
    code = """
from mxnet import gluon
class Squares(gluon.data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, i): return i * i
result = [x.tolist() for x in gluon.data.DataLoader(Squares(), 2, num_workers=2)]
%reload_ext tinyhybrid
"""
    with run_kernel(kernel_name="tinyhybrid") as client:
        reply = client.execute_interactive(code, user_expressions={"r": "result"}, timeout=60)
    assert reply["content"]["user_expressions"]["r"]["data"]["text/plain"] == "[[0, 1], [4, 9]]"
