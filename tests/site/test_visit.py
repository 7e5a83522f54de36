"""A student's first visit. The tests share one tab, in this order."""

import contextlib
import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from jupyter_lab import settled, shows
from PIL import Image

import tinyhybrid as mx

SOLUTION = """small = nn.HybridSequential()
small.add(nn.Conv2D(8, kernel_size=5, activation="relu"), nn.MaxPool2D(2), nn.Dense(10))
small.initialize(mx.init.Xavier(magnitude=6))
_ = train(small, epochs=3)"""
STEP = """
line = nn.Dense(1, in_units=784)
line.initialize()
line_trainer = gluon.Trainer(line.collect_params(), "sgd", {"learning_rate": 1e-4})

def step():
    with autograd.record():
        error = (line(x) - 1) ** 2
    error.backward()
    line_trainer.step(8)
    return error
"""
SEEDED = """
import hashlib, numpy, tinyhybrid as mx
mx.random.seed(7)
numpy.random.seed(7)
layer = mx.gluon.nn.Conv2D(4, 3, in_channels=2)
layer.initialize(mx.init.Xavier())
flip = mx.gluon.data.vision.transforms.RandomFlipLeftRight()
images = mx.datasets.fashion_mnist(train=False).take(24).transform_first(lambda x: flip(x))
drawn = [layer.weight.data(), mx.np.random.randint(2**40, size=9), mx.np.random.permutation(50)]
drawn += [mx.np.random.choice(99, 9), mx.np.ones(2, dtype=int), mx.np.arange(5).argsort()]
for workers in (0, 2):
    drawn += [x for x, _ in mx.gluon.data.DataLoader(images, 8, shuffle=True, num_workers=workers)]
print([hashlib.md5(each.asnumpy().tobytes()).hexdigest() for each in drawn])
print(mx.np.random.normal(size=50).tolist())
"""


def printed_by(visitor, code):
    visitor.add(code)
    return "".join("".join(each["text"]) for each in visitor.cells()[-1]["outputs"])


def test_the_site_opens_on_the_tour_and_shows_progress_within_40_mb(visitor, server):
    visitor.page.goto(server.address)
    visitor.page.get_by_text(re.compile(r"Loading Python: \d+ of \d+ MB")).wait_for()
    visitor.wait_until_ready()
    visitor.page.locator("#th-loading").wait_for(state="detached")
    assert visitor.page.locator(".jp-Notebook h1").inner_text().startswith("0. A tour")
    visitor.run(visitor.cell_with("import tinyhybrid"))
    visitor.view(visitor.cell_with("w.graph"))
    print(f"{server.sent / 1e6:.1f} MB up to the first graph")
    assert server.sent <= 40e6


def test_the_kernels_and_the_engine_are_the_compiled_ones(visitor):
    visitor.add("from tinyhybrid._cpu import machine")
    assert visitor.printed("machine.native.__file__").endswith("wasm32-emscripten.so")
    assert visitor.printed("repr(mx._why_from_source)") == "''"


def test_a_student_clicks_through_the_graph(visitor):
    view = visitor.cell(visitor.cell_with("w.graph")).locator(".th-view")
    for layer, shape in {"conv1": "8 6 28 28", "conv2": "8 16 10 10", "dense2": "8 84"}.items():
        view.locator(f'.box[data-id="[{layer}]"] text').first.click()
        assert (
            settled(view).locator(".th-side .th-shape").inner_text().split("\u00d7")
            == shape.split()
        )
        assert view.locator(".th-side canvas").is_visible()
    view.get_by_role("button", name="epilogue").click()
    settled(view).locator(".box.fused").first.wait_for()
    view.get_by_role("button", name="traced").click()
    assert "scores" in visitor.view(visitor.cell_with("w.shapes")).inner_text()
    assert "agree" in visitor.view(visitor.cell_with("w.gradients")).inner_text()


def test_graphviz_lays_branches_out_side_by_side(visitor):
    view = visitor.view("w.graph(lambda x: x.exp() + x.sin(), x)")
    exp, sin = (view.locator(".box", has_text=op).first.bounding_box() for op in ("exp", "sin"))
    assert exp["y"] == pytest.approx(sin["y"], abs=2) and abs(exp["x"] - sin["x"]) > 20


def test_the_tour_reaches_its_accuracy_floor(visitor):
    visitor.run(visitor.cell_with("def train"))
    assert float(visitor.printed("accuracies[-1]")) > 0.78
    visitor.add("history = train(net, epochs=1)")
    graph = visitor.cell(visitor.cell_with("w.graph"))
    shows(graph.locator(".th-outdated"), "the parameters have changed")


def test_pause_and_stop_are_heard_while_the_cell_awaits_the_run(visitor):
    visitor.add(STEP)
    cell = visitor.add("m = w.train(step, line, line_trainer, 10**7)\nawait m", wait=False)
    shows(cell.locator(".th-verdict"), re.compile("Running at step [1-9]"))
    cell.get_by_role("button", name="Pause").click()
    shows(cell.locator(".th-verdict"), "Paused")
    cell.get_by_role("button", name="Step", exact=True).click()
    cell.get_by_role("button", name="Stop").click()
    shows(cell.locator(".th-verdict"), "Stopped")
    assert visitor.printed("[each.kind for each in m.events]") == "['pause', 'step', 'stop']"
    assert visitor.printed("m.history['loss'][-1] < m.history['loss'][0]") == "True"


def test_a_run_goes_on_between_cells_and_is_steered_from_python(visitor):
    cell = visitor.add("with autograd.train_mode():\n    m = w.train(step, line, steps=10**7)")
    shows(cell.locator(".th-verdict"), re.compile("Running at step [1-9]"))
    assert cell.locator("input[type=range]").count() == 0  # so None arrived as null
    code = """m.pause()
taken = len(m.history["step"])
m.step()
print(m.state, len(m.history["step"]) - taken, autograd.is_training())"""
    assert printed_by(visitor, code).split() == ["paused", "1", "False"]
    visitor.add("short = w.train(step, line, line_trainer, 20)\nshort.wait()")
    assert visitor.printed("m.state, short.state") == "stopped finished"


def test_a_profile_times_kernels_that_are_quicker_than_the_browsers_clock(visitor):
    visitor.add("times = [row.seconds for row in w.profile(line, x, repeats=3).rows]")
    assert visitor.printed("0 < min(times) < 1e-4") == "True"


def test_seeds_give_what_they_give_here(visitor):
    with contextlib.redirect_stdout(io.StringIO()) as here:
        exec(SEEDED, {})
    exact, normal = printed_by(visitor, SEEDED).splitlines()
    assert exact == here.getvalue().splitlines()[0]
    # Processors round `log` and `cos` differently.
    assert json.loads(normal) == pytest.approx(
        json.loads(here.getvalue().splitlines()[1]), abs=1e-5
    )


def test_dropped_files_load_as_data_and_saved_ones_come_back(visitor, tmp_path):
    (tmp_path / "table.csv").write_bytes(b"1.5,2\r\n3,4\r\n")
    visitor.drop(tmp_path / "table.csv")
    assert (
        visitor.printed("mx.np.loadtxt('table.csv', delimiter=',').tolist()")
        == "[[1.5, 2.0], [3.0, 4.0]]"
    )
    cat = mx.datasets.photo()[:64, :96]
    for name, error in {"cat.png": 0, "cat.jpg": 2}.items():
        Image.fromarray(cat).save(file := tmp_path / name)
        visitor.drop(file)
        found = json.loads(visitor.printed(f"mx.image.imread('{name}').asnumpy().tolist()"))
        assert np.abs(found - np.array(Image.open(file), int)).mean() <= error
    visitor.add("for _ in range(2): net.save_parameters('net.params')")
    visitor.add("again = LeNet()\nagain.load_parameters('net.params')")
    assert visitor.printed("float(abs(again(x) - net(x)).max()) < 1e-4") == "True"
    visitor.command("filebrowser:refresh")
    visitor.page.locator(".jp-DirListing-item", has_text="net.params").wait_for()


@pytest.mark.parametrize(
    "greedy",
    ["mx.np.ones((40_000, 40_000))", "[mx.np.empty(2**27).asnumpy() for _ in range(40)]"],
)
def test_running_out_of_memory_is_an_error_that_the_kernel_survives(visitor, greedy):
    with pytest.raises(AssertionError, match=r"(?s)MemoryError.*allocate"):
        visitor.add(greedy)
    assert visitor.printed("net(x).shape, mx.np.ones(2**24).sum()") == "(8, 10) 1.6777216e+07"


def test_a_long_tape_is_freed_and_endless_recursion_is_an_error(visitor):
    code = """total = one = mx.np.ones(1)
one.attach_grad()
with autograd.record():
    for _ in range(20_000):
        total = total + one
total.backward(retain_graph=True)
del total"""
    visitor.add(code)
    assert visitor.printed("one.grad.item()") == "20001.0"
    visitor.add("endless = nn.HybridLambda(lambda F, x: endless(x))\nnest = []\nnest.append(nest)")
    for call in ("endless(x)", "endless.hybridize(); endless(x)", "mx.np.array(nest)"):
        with pytest.raises(AssertionError, match="RecursionError"):
            visitor.add(call)


def test_edits_and_marks_survive_a_reload_and_the_download_is_graded(visitor, tmp_path):
    page, last = visitor.page, visitor.cell_with("tour.small_network")
    page.evaluate(
        "first => { const model = jupyterapp.shell.currentWidget.model.sharedModel;"
        " model.deleteCellRange(first, model.cells.length); }",
        last + 1,
    )
    visitor.rewrite(last - 1, SOLUTION)
    visitor.run(last - 1)
    shows(visitor.run(last), "Correct")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")  # nobody pressed Save
    page.reload()
    visitor.wait_until_ready()
    assert visitor.cells()[last - 1]["source"] == SOLUTION
    shows(visitor.cell(last), "Correct")

    with page.expect_download() as download:
        page.get_by_role("menuitem", name="File").click()
        page.locator(".lm-Menu").get_by_text("Download", exact=True).click()
    download.value.save_as(tmp_path / "handed-in" / download.value.suggested_filename)
    command = [sys.executable, "-m", "tinyhybrid", "grade", tmp_path / "handed-in"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["run"], row["passed"], row["tour.small_network"]) == ("finished", "1", "passed")
