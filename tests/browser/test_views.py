"""The graph, shape and gradient views in real JupyterLab. The tests share one notebook."""

import json
import re

import pytest
from jupyter_lab import PATIENCE, settled

pytestmark = pytest.mark.browser
SETUP = """\
import os, time, ipywidgets
import tinyhybrid as mx
from tinyhybrid import gluon, nd, widgets as w
from tinyhybrid.gluon import nn
from view_models import *

x = data(2, 3, 8, 8)
"""


@pytest.fixture(scope="module")
def shared_notebook(lab):
    with lab.open([SETUP]) as opened:
        opened.run(0)
        yield opened


@pytest.fixture
def notebook(shared_notebook):
    yield shared_notebook
    assert shared_notebook.problems == []


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE * 1000)
    return expect(locator)


def box(view, name):
    return view.locator(f'.box[data-id="{name}"]')


def click(view, name):
    box(view, name).locator("text").last.click()
    return settled(view).locator(".th-side")


def test_a_stack_unfolds_in_place_and_folds_again(notebook):
    view = notebook.view("w.graph(ready(SmallResNet()), x)")
    toggle = view.locator(".stack > .toggle")
    toggle.scroll_into_view_if_needed()
    before = toggle.bounding_box()
    toggle.click()
    expect(box(view, "[stage1.1]")).to_be_attached()
    assert toggle.bounding_box()["y"] == pytest.approx(before["y"], abs=30)
    assert view.bounding_box()["height"] <= 520
    toggle.click()
    expect(box(view, "[stage1.1]")).to_have_count(0)


def test_a_click_shows_settings_source_value_and_gradient(notebook):
    view = notebook.view("w.graph(Net(lambda n, x: nd.square(x) * 3), nd.array([[1, 3]]))")
    side = click(view, "square")
    expect(side).to_contain_text("mean 5 · std 4")
    expect(side).to_contain_text(re.compile(r"cell \d+, line 1"))
    side.get_by_role("button", name="Gradient").click()
    expect(side).to_contain_text("mean 3 · std 0")
    side = click(view, "mul_scalar")
    expect(side.locator(".th-facts")).to_contain_text("scalar3")
    expect(side.locator("details pre")).to_contain_text("def ")


def test_the_keyboard_follows_edges_searches_and_leaves_the_notebook_alone(notebook):
    view = notebook.view("keys = w.graph(ready(SmallResNet()), x); keys")
    cells, keyboard = notebook.page.locator(".jp-Cell"), notebook.page.keyboard
    count = cells.count()
    view.locator(".th-main").focus()
    for key in ("ArrowDown", "ArrowDown", "b", "Enter"):
        keyboard.press(key)
    expect(box(view, "stem.act/Activation")).to_be_attached()
    keyboard.press("?")
    expect(view.locator(".th-help")).to_contain_text("fold or unfold")
    keyboard.press("/")
    keyboard.type("stage1.2 op:batchnorm")
    keyboard.press("Enter")
    expect(view.locator(".th-announcer")).to_have_text("Selected stage1.2.bn1/BatchNorm")
    expect(box(view, "stage1.2.bn1/BatchNorm")).to_have_class(re.compile("selected"))
    assert cells.count() == count
    assert notebook.printed("keys.selected") == "stage1.2.bn1/BatchNorm"


def test_a_pass_shows_before_and_after_and_backward_shows_norms(notebook):
    view = notebook.view("w.graph(lambda x: nd.exp(x) + nd.exp(x), nd.zeros(4))")
    view.locator("[data-pass=cse]").click()
    expect(view.locator(".th-half").first.locator(".box.removed")).to_have_count(1)
    view.locator("[data-pass=fuse]").click()
    view.locator(".th-half").last.locator(".box.fused").click()
    expect(view.locator(".th-side")).to_contain_text("out0[i] =")
    view.get_by_role("button", name="Backward").click()
    expect(view.locator(".th-norm")).to_have_text(["Σ 4", "2", "2"])
    view.get_by_label("its own operators").check()
    expect(box(view, "gradient")).to_be_attached()
    view.get_by_role("button", name="Forward").click()
    view.get_by_label("colour").select_option("memory")
    expect(view.locator(".box .th-badge").first).to_have_text("16 B")


def test_the_slider_steps_through_a_loop_and_dims_what_did_not_run(notebook):
    loop = "lambda i: i < 2, lambda i: (i, i + 1), [x], max_iterations=4"
    view = notebook.view(f"w.graph(lambda x: nd.contrib.while_loop({loop})[0], nd.zeros(1))")
    side = click(view, "plus_scalar")
    expect(side).to_contain_text("mean 1 ")
    view.locator(".th-main").press("]")
    expect(view.locator(".th-loops")).to_contain_text("iteration 2 of 4")
    expect(side).to_contain_text("mean 2 ")
    view.locator("input[type=range]").fill("3")
    expect(box(view, "plus_scalar")).to_have_class(re.compile("dimmed"))


def test_a_live_view_follows_training_and_says_why_it_was_retraced(notebook):
    view = notebook.view(
        "net = ready(sequence(nn.Dense(2))); net.hybridize(); net(nd.ones((32, 3)))\n"
        "live = w.graph(net, nd.ones((32, 3)), live=True); live"
    )
    expect(box(view, "x").locator(".th-badge")).to_have_text("1")
    notebook.add("y = net(5 * nd.ones((32, 3)))")
    expect(box(view, "x").locator(".th-badge")).to_have_text("5")
    notebook.add("y = net(nd.ones((7, 3)))")
    expect(view.locator(".th-notes")).to_contain_text("Retraced: batch 32 → 7.")
    cell = view.locator("xpath=ancestor::div[contains(@class, 'jp-Cell ')]").element_handle()
    notebook.add("live.close()")
    cell.wait_for_selector("img")


def test_old_badges_are_marked_and_a_refresh_replaces_them(notebook):
    view = notebook.view(
        "plain = ready(Net(a=nn.Dense(1, in_units=1)), mx.init.One())\n"
        "w.graph(plain, nd.ones((1, 1)))"
    )
    view.get_by_label("colour").select_option("value")
    badge = box(view, "a/FullyConnected").locator(".th-badge")
    expect(badge).to_have_text("1")
    notebook.add("plain.a.weight.set_data(nd.array([[7]]))")
    expect(view.locator(".th-outdated")).to_contain_text("the parameters have changed")
    view.get_by_role("button", name="Refresh").click()
    expect(badge).to_have_text("7")
    expect(view.locator(".th-outdated")).to_be_hidden()


def test_a_live_view_has_colours_during_a_plain_loop_and_ends_on_its_last_step(notebook):
    view = notebook.view(
        "looped = ready(Net(a=nn.Dense(1, in_units=1)), mx.init.One())\nw.graph(looped, live=True)"
    )
    notebook.add(
        "def step(value):\n"
        "    with mx.autograd.record(): loss = value * looped(nd.full((1, 1), value))\n"
        "    loss.backward()\n"
        "while not os.path.exists('enough'): step(2)\n"
        "step(9)",
        False,
    )
    badge = box(view, "a/FullyConnected").locator(".th-badge")
    try:
        expect(badge).to_have_text("2")
        view.get_by_label("colour").select_option("gradient")
        expect(view.locator(".th-legend")).to_contain_text("your latest training step")
        expect(badge).to_have_text("2")
    finally:
        (notebook.path.parent / "enough").touch()
    expect(badge).to_have_text("9")


def test_a_live_view_that_is_redrawn_as_the_cell_ends_still_gets_the_last_step(notebook):
    view = notebook.view("quick = ready(Net(a=nn.Dense(1))); w.graph(quick, live=True)")
    notebook.add(
        "for value in (2, 3):\n"
        "    with mx.autograd.record(): loss = value * quick(nd.ones((1, 1)))\n"
        "    loss.backward()"
    )
    expect(box(view, "a/FullyConnected")).to_be_attached()
    view.get_by_label("colour").select_option("gradient")
    expect(box(view, "a/FullyConnected").locator(".th-badge")).to_have_text("3")


def test_buttons_go_to_where_a_nan_was_made_and_to_where_it_sits(notebook):
    view = notebook.view("w.graph(lambda x: nd.log(x - 1) * 2, nd.array([[3, 0]]))")
    view.get_by_role("button", name="Go to the first NaN").click()
    expect(view.locator(".th-side")).to_contain_text("1 NaN, first at [0, 1]")
    expect(box(view, "log")).to_have_class(re.compile("selected"))
    view = notebook.view(
        "a = nd.ones((9, 70, 40, 300)); a[7, 66, 31, 250] = a[8, 1, 0, 2] = float('nan')\n"
        "w.tensor(a)"
    )
    view.get_by_role("button", name="Go to the first NaN").click()
    expect(view.locator(".th-readout")).to_have_text("[7, 66, 31, 250] = nan")
    view.get_by_role("button", name="NaN 1 of 2: next").click()
    expect(view.locator(".th-readout")).to_have_text("[8, 1, 0, 2] = nan")


def test_the_memory_plan_lists_layers_and_edits_the_batch_axis(notebook):
    notebook.add("gru = ready(Net(a=gluon.rnn.GRU(64), b=nn.Dense(2, flatten=False)))")
    view = notebook.view("w.memory(gru, (7, 3, 5))")
    expect(view.get_by_label("batch size")).to_have_value("3")
    expect(view.locator(".th-layers")).to_contain_text("%")
    view.get_by_label("batch size").fill("6")
    view.get_by_label("batch size").press("Enter")
    doubled = "w.memory(gru, (7, 6, 5)).verdict"
    expect(view.locator(".th-verdict")).to_have_text(notebook.printed(doubled))


def test_while_a_cell_runs_shapes_still_show_and_values_wait(notebook):
    view = notebook.view("w.graph(lambda x: x + 1, nd.ones((2, 3)))")
    cell = notebook.add("print('on')\nwhile not os.path.exists('stop'): time.sleep(0.1)", False)
    try:
        expect(cell.locator(".jp-OutputArea")).to_contain_text("on")
        box(view, "plus_scalar").click()
        expect(view.locator(".th-side .th-shape")).to_have_text("2\u00d73")
        expect(view).to_contain_text(re.compile("Waiting for the running cell|mean 2"))
    finally:
        (notebook.path.parent / "stop").touch()
    expect(view.locator(".th-side")).to_contain_text("mean 2")


def test_views_in_a_box_share_their_selection_and_show_names_as_text(notebook):
    name = "<img src=x onerror=alert(1)>\\\"卷积'"
    cell = notebook.add(
        f"net = Net(**{{{name!r}: nn.Dense(2), 'last': nn.Dense(3)}})\n"
        "views = [view(net, data(2, 3)) for view in (w.graph, w.shapes, w.gradients)]\n"
        "ipywidgets.VBox([ipywidgets.HBox([v.widget for v in views[:2]]), views[2].widget])"
    )
    graph, shapes, gradients = (settled(cell.locator(".th-view").nth(i)) for i in range(3))
    shapes.locator("tbody tr").nth(1).click()
    expect(graph.locator(".th-title")).to_contain_text(name)
    expect(gradients.locator("tr[aria-selected=true]")).to_contain_text(name)
    assert cell.locator(".th-view img").count() == 0
    main, side = (graph.locator(part).bounding_box() for part in (".th-main", ".th-side"))
    assert side["y"] >= main["y"] + main["height"] - 1  # too narrow for side by side
    notebook.add("views[2].selected = 'last'")
    expect(box(graph, "last/FullyConnected")).to_have_class(re.compile("selected"))


def test_the_theme_switches_live(notebook):
    view = notebook.view("ready(SmallResNet())")
    expect(view).to_have_css("background-color", "rgb(255, 255, 255)")
    notebook.set_theme("Dark")
    expect(view).to_have_css("background-color", "rgb(17, 17, 17)")
    notebook.set_theme("Light")


def test_a_saved_page_works_without_a_kernel(notebook, lab):
    notebook.add("w.graph(ready(SmallResNet()), x).save('page.html')")
    page = lab.browser.new_page()
    page.goto((lab.folder / "page.html").as_uri())
    side = click(settled(page.locator(".th-view")), "[stem]")
    expect(side).to_contain_text("2\u00d74\u00d78\u00d78")
    expect(side).to_contain_text("needs a running notebook")
    page.close()


def test_the_picture_survives_saving_a_new_kernel_and_nbconvert(lab):
    from nbconvert import HTMLExporter

    with lab.open([SETUP, "w.graph(ready(SmallResNet()), x)"]) as notebook:
        notebook.run(0)
        notebook.view(1)
        notebook.command("docmanager:save")
        outputs = json.loads(notebook.path.read_text(encoding="utf-8"))["cells"][1]["outputs"]
        assert 0 < len(json.dumps(outputs)) < 300_000
    assert '<img alt="SmallResNet: ' in HTMLExporter().from_filename(notebook.path)[0]
    with lab.open(notebook.path) as reopened:
        expect(reopened.cell(1).get_by_alt_text("SmallResNet: ")).to_be_visible()


def test_a_picture_that_nearly_fits_opens_whole(notebook):
    chain = "sequence(*[nn.Dense(2 + i) for i in range(8)])"
    view = notebook.view(f"w.graph(ready({chain}), (1, 4))")
    pane = view.locator(".th-canvas")
    pane.scroll_into_view_if_needed()
    drawn = "pane => pane.firstChild.clientHeight < pane.firstChild.viewBox.baseVal.height - 1"
    notebook.page.wait_for_function(drawn, arg=pane.element_handle())
    assert pane.evaluate("pane => pane.scrollHeight <= pane.clientHeight + 1")
