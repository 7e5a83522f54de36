"""A traceback ends at the user's line."""

import os
import re
import subprocess
import sys
import traceback

import pytest

import tinyhybrid as mx

SCRIPT = """
import tinyhybrid as mx
class Net(mx.gluon.HybridBlock):
    def forward(self, x):
        return x + mx.np.ones(3)
net = mx.gluon.nn.HybridSequential()
net.add(Net())
net.hybridize()
{}
"""
SHELL = (
    "import sys, IPython; IPython.InteractiveShell.instance(colors='nocolor').run_cell(sys.argv[1])"
)


def output(*arguments, **environment):
    command = [sys.executable, "-c", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "line, frames", [("net(mx.np.ones(2))", ["9", "5"]), ("mx.nd.ones(2) + mx.nd.ones(3)", ["9"])]
)
def test_a_script_shows_only_its_own_lines(line, frames):
    shown = output(SCRIPT.format(line))
    assert re.findall(r'File "(.*)", line (\d+)', shown) == [("<string>", each) for each in frames]
    assert "cannot broadcast" in shown


def test_a_notebook_shows_only_its_own_lines(tmp_path):
    cell = SCRIPT.format("mx.np.ones(2).backward()")
    shown = output(SHELL, cell, IPYTHONDIR=str(tmp_path))
    assert "mx.np.ones(2).backward()" in shown and "was not recorded" in shown
    assert "tape.py" not in shown and "array.py" not in shown


def test_our_frames_can_be_asked_for():
    assert "apply.py" in output(SCRIPT.format("net(mx.np.ones(2))"), TINYHYBRID_FULL_TRACEBACKS="1")


@pytest.mark.parametrize("hybridize", [False, True])
def test_the_users_own_error_inside_a_network_is_not_buried(hybridize):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.HybridLambda(lambda F, x: 1 / 0))
    net.hybridize(hybridize)
    with pytest.raises(ZeroDivisionError) as caught:
        net(mx.nd.ones(1))
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert len(frames) <= 3 and frames[-1].name == "<lambda>"


def test_a_fault_of_ours_keeps_our_frames():
    net = mx.gluon.nn.Dense(1)
    net.initialize()
    vars(net)["_reg_params"] = None
    with pytest.raises(AttributeError) as caught:
        net(mx.nd.ones((1, 1)))
    assert "gluon" in traceback.extract_tb(caught.value.__traceback__)[-1].filename
