"""Each view draws, answers, and fits any window and theme. This also runs with Colab's packages."""

import re

import pytest
from jupyter_lab import settled

pytestmark = pytest.mark.browser
SETUP = """
from tinyhybrid import autograd, gluon, nd, widgets as w
from tinyhybrid.gluon import nn
from view_models import data, ready

class Residual(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2D(2, 3, padding=1), nn.BatchNorm()
        self.drop, self.head = nn.Dropout(0.25), nn.Dense(3)

    def forward(self, x):
        return self.head(self.drop(nd.relu(self.norm(self.conv(x)) + x)))

net, x, y = ready(Residual()), data(4, 2, 6, 6), nd.array([0, 1, 2, 0])
loss = gluon.loss.SoftmaxCELoss()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05})

def step():
    with autograd.record():
        losses = loss(net(x), y)
    losses.backward()
    trainer.step(4)
    return losses
"""
CELLS = {
    "train": "m = w.train(step, net, trainer, 30)\nawait m",
    "graph": "w.graph(net, x, y, loss=loss)",
    "shapes": "w.shapes(net, x)",
    "gradients": "w.gradients(net, x, y, loss=loss)",
    "tensor": "w.tensor(x)",
    "backward": "w.backward(net, x, y, loss=loss)",
    "memory": "w.memory(net, x)",
    "profile": "w.profile(net, x, repeats=2)",
    "attention": "w.attention(ready(gluon.model_zoo.language.GPT2(9, 30, 8, 2, 2)), [1, 2] * 14)",
}
#: The parts that stick out of the view where no scroll bar leads to them.
CLIPPED = """view => [...view.querySelectorAll("*")].filter((part) => {
    const [inner, outer] = [part.getBoundingClientRect(), view.getBoundingClientRect()];
    if (!inner.width || (inner.right < outer.right + 1 && inner.bottom < outer.bottom + 1))
        return false;
    for (let above = part.parentElement; above !== view; above = above.parentElement)
        if (/auto|scroll/.test(getComputedStyle(above).overflow)) return false;
    return inner.right >= outer.right + 1 || getComputedStyle(view).overflowY === "hidden";
}).map((part) => part.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def notebook(lab):
    with lab.open([SETUP, *CELLS.values()]) as opened:
        opened.run(0)
        yield opened
        assert opened.problems == []


@pytest.fixture(scope="module")
def views(notebook):
    return {name: notebook.view(index) for index, name in enumerate(CELLS, 1)}


def brightness(element, style):
    colour = element.evaluate("(element, style) => getComputedStyle(element)[style]", style)
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_a_click_is_answered_with_values_and_the_cells_line(views):
    graph = views["graph"]
    graph.locator(".box", has_text="head").first.locator("text").first.click()
    side = settled(graph).locator(".th-side")
    assert "cell 1, line 12" in side.inner_text() and side.locator("canvas").is_visible()


def test_nothing_is_clipped_in_a_narrow_window(notebook, views):
    notebook.page.set_viewport_size({"width": 440, "height": 1000})
    notebook.page.wait_for_function("document.querySelector('.th-view').clientWidth < 440")
    try:
        for name, view in views.items():
            assert view.evaluate(CLIPPED) == [], name
            assert view.bounding_box()["x"] + view.bounding_box()["width"] <= 440, name
            assert view.locator(".th-main").bounding_box()["height"] >= 100, name
        chart = views["train"].locator(".th-main > svg")  # it is drawn anew, and not shrunk
        notebook.page.wait_for_function(
            "document.querySelector('.th-monitor .th-main > svg').viewBox.baseVal.width < 440"
        )
        assert abs(chart.bounding_box()["width"] - int(chart.get_attribute("width"))) <= 1
    finally:
        notebook.page.set_viewport_size({"width": 1200, "height": 1000})


@pytest.mark.parametrize("front_end", ["JupyterLab", "Colab"])
def test_views_follow_a_dark_theme(notebook, views, front_end):
    def choose(theme):
        if front_end == "JupyterLab":
            notebook.set_theme(theme)
        else:
            sign = "theme => document.documentElement.setAttribute('theme', theme)"
            notebook.page.evaluate(sign, theme.lower())

    for theme in ("Dark", "Light"):
        choose(theme)
        for name, view in views.items():
            assert (brightness(view, "backgroundColor") < 128) == (theme == "Dark"), name
        label = views["graph"].locator(".box text").first
        assert (brightness(label, "fill") > 128) == (theme == "Dark")
