"""The source that "How it works" sends a reader to is the source that runs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/how-it-works.md").read_text("utf-8")
NAMED = re.findall(r"`([\w/]+\.py):([\w.]+)`", PAGE)
STEP = """
import importlib, json, sys
entered = set()
sys.settrace(lambda frame, event, arg: entered.add(frame.f_code))  # as a debugger does
import tinyhybrid as mx

net = mx.gluon.nn.Dense(2, activation="relu", in_units=3)
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
net.hybridize()
for _ in range(5):  # what has been done before must not go round the source either
    entered_before = set(entered)
    entered.clear()
    with mx.autograd.record():
        loss = (net(mx.nd.ones((4, 3))) ** 2).sum()
    loss.backward()
    trainer.step(4)
    last, entered = set(entered), entered | entered_before

reached = {}
for path, name in json.loads(sys.argv[1]):
    found = importlib.import_module("tinyhybrid." + path[:-3].replace("/", "."))
    for part in name.split("."):
        found = getattr(found, part)
    reached[name] = found.__code__ in entered, found.__code__ in last
print(json.dumps(reached))
"""


def test_the_files_exist():
    paths = re.findall(r"`([\w/]+/\w+\.(?:py|c|pxi))[:`]", PAGE)
    missing = [p for p in paths if not ((ROOT / "tinyhybrid" / p).exists() or (ROOT / p).exists())]
    assert len(paths) > 25 and missing == []


@pytest.fixture(scope="module")
def reached():
    command = [sys.executable, "-c", STEP, json.dumps(NAMED)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return json.loads(subprocess.check_output(command, env=environment))


def test_a_debugger_reaches_each_function(reached):
    assert len(NAMED) > 20
    assert [name for name, (ever, _) in reached.items() if not ever] == []


def test_later_steps_take_no_other_way(reached):
    every_step = "apply_all Step.run record backward gradients Block.__call__ Jit.call Guards.check"
    every_step += " Executable.run RecordedCall.backward Trainer.step Update.__call__"
    assert [name for name in every_step.split() if not reached[name][1]] == []
