"""The line above a graph that says how a hybridized block runs."""

import pytest
from jupyter_lab import shows

pytestmark = pytest.mark.browser
SETUP = """\
from tinyhybrid import gluon, nd, widgets as w

temperature, seen, x = 1.0, [], nd.ones((2, 3))

class Cooled(gluon.HybridBlock):
    def forward(self, x):
        if temperature > 2:
            seen.append("<b>hot</b>")
        return x / temperature

net = Cooled()
net.hybridize()
"""


def test_it_follows_the_block_from_compiled_to_eager(lab):
    with lab.open([SETUP]) as notebook:
        notebook.run(0)
        note = notebook.view("w.graph(net, x)").locator(".th-execution")
        shows(note, "holds no compiled graph")
        notebook.add("net(x)\ntemperature = 2.0\nnet(x);")
        assert "runs compiled" in shows(note, "temperature was 1.0, and became 2.0")
        note.locator("summary").click()
        assert "temperature is 2.0" in note.locator("li").all_inner_texts()
        notebook.add("temperature = 3.0\nnet(x);")
        words = shows(note, "it changes seen")
        assert 'cell 1, line 8: seen.append("<b>hot</b>")' in words
        again = notebook.view("w.graph(net, x)")
        assert again.inner_text().lower().count("changes seen") == 1
        assert notebook.problems == []
