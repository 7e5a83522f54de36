import nbformat
import pytest
from jupyter_lab import ROOT, settled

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

        shapes = tour.view(cell_with("w.shapes"))
        assert "conv2" in shapes.locator("tr[aria-selected=true]").inner_text()
        gradients = tour.view(cell_with("w.gradients"))
        assert "agree" in gradients.locator(".th-verdict").inner_text()
        assert tour.problems == []
