import json
import re

import nbformat
import pytest
from jupyter_lab import ROOT, settled

from tinyhybrid.widgets._drawing.text import number_text

pytestmark = pytest.mark.browser
TOUR = ROOT / "notebooks" / "00-tour.ipynb"


def cell_with(words):
    cells = nbformat.read(TOUR, as_version=4).cells
    return next(i for i, c in enumerate(cells) if c.cell_type == "code" and words in c.source)


def test_a_student_opens_the_tour_clicks_a_node_and_reads_its_shape(lab):
    with lab.open(TOUR) as tour:
        graph_cell = tour.cell(cell_with("w.graph"))
        picture = graph_cell.locator("img")
        assert picture.get_attribute("alt").startswith("LeNet: 11 ops, 61,706 parameters")
        assert picture.evaluate("async image => (await image.decode(), image.naturalWidth)") > 300

        tour.run(cell_with("import tinyhybrid"))
        view = tour.view(cell_with("w.graph"))
        assert not picture.is_visible()
        view.locator('.box[data-id="[conv2]"] text').first.click()
        settled(view)
        assert view.locator(".th-side .th-shape").inner_text() == "8\u00d716\u00d710\u00d710"
        assert "x = self.pool2(self.conv2(x))" in view.locator(".th-side").inner_text()
        assert view.locator(".th-side canvas").is_visible()
        view.get_by_role("button", name="epilogue").click()
        settled(view).locator(".box.fused").first.wait_for()
        view.get_by_role("button", name="traced").click()

        shapes = tour.view(cell_with("w.shapes"))
        assert "conv2" in shapes.locator("tr[aria-selected=true]").inner_text()
        gradients = tour.view(cell_with("w.gradients"))
        assert "agree" in gradients.locator(".th-verdict").inner_text()
        assert tour.problems == []


def statistics_shown(view):
    words = settled(view).locator(".th-stats").inner_text()
    return [float(each) for each in re.match(r"mean (\S+) · std (\S+)", words).groups()]


def test_the_graph_from_before_training_shows_the_trained_weights_and_their_gradients(lab):
    from playwright.sync_api import expect

    def truth(array):
        found = tour.printed(f"[float(f({array}.asnumpy())) for f in (numpy.mean, numpy.std)]")
        if "grad" in array:
            return pytest.approx(json.loads(found), rel=0.05)
        return [float(number_text(each)) for each in json.loads(found)]  # to the last digit shown

    with lab.open(TOUR) as tour:
        for index, cell in enumerate(nbformat.read(TOUR, as_version=4).cells):
            if cell.cell_type == "code":
                tour.run(index)
            if index == cell_with("w.graph"):
                view = settled(tour.cell(index).locator(".th-view"))
                view.locator('.box[data-id="[conv2]"] text').first.click()
                settled(view).get_by_label("array").select_option(index=1)
                untrained = statistics_shown(view)
        expect(view.locator(".th-outdated")).to_be_hidden()  # the tour trains another network
        tour.add("import numpy\nnet.hybridize()\nhistory = train(net, epochs=1)")
        expect(view.locator(".th-outdated")).to_contain_text("the parameters have changed")

        view.locator('.box[data-id="[conv1]"] text').first.click()
        assert statistics_shown(view) == truth("net.conv1(x)")
        view.locator('.box[data-id="[conv2]"] text').first.click()
        settled(view).get_by_label("array").select_option(index=1)
        assert untrained != statistics_shown(view) == truth("net.conv2.weight.data()")
        view.get_by_role("button", name="Gradient").click()
        assert statistics_shown(view) == truth("net.conv2.weight.grad()")
        expect(view.locator(".th-about")).to_contain_text("your latest backward pass")
        expect(view.locator(".th-outdated")).to_be_hidden()
        expect(view.locator(".th-execution")).to_contain_text("it runs compiled")
        assert tour.problems == []
