"""`w.attention` in real JupyterLab: each control does what its method does."""

import pytest
from jupyter_lab import settled, shows

pytestmark = pytest.mark.browser
SETUP = """
from tinyhybrid import widgets as w
from tinyhybrid.gluon.model_zoo import language
from view_models import ready

text = "<img src=x onerror=a()>"
model = ready(language.GPT2(len(set(text)), 40, 8, layers=2, heads=2))
model.tokenizer = language.CharacterTokenizer(text)
look = w.attention(model, text)
look
"""


def test_a_student_looks_edits_steps_and_goes_down_to_the_kernel(lab):
    with lab.open([SETUP]) as notebook:
        view = notebook.view(0)
        assert "".join(view.locator(".th-queries > *").all_inner_texts())[:8] == "<img␣src"
        view.locator('[data-head="1 1"]').click()
        shows(view.locator(".th-map-title"), "Layer 1, head 1")
        view.locator(".th-cells canvas").click(position={"x": 14 + 7, "y": 2 * 14 + 7})
        shows(view.locator(".th-side"), "After token 2, m")
        read = float(view.locator(".th-readout b").inner_text())
        assert shows(view.locator(".th-ranking"), "layer").count("head") == 4
        assert read == pytest.approx(float(notebook.printed("look.weights(1, 1)[2, 1]")), 5e-3)

        view.get_by_role("button", name="Switch off").click()
        shows(view.locator(".th-notes"), "layer 1 head 1 is off")
        view.get_by_label("another prompt").fill("<a>")
        view.get_by_label("another prompt").press("Enter")
        shows(view.locator(".th-notes"), "layer 1 head 1 at token 2 is patched from '<a>'")
        view.get_by_role("button", name="Step").click()
        shows(view.locator(".th-verdict"), "on 24 tokens")
        notebook.page.keyboard.press("s")  # the focus has stayed in the view
        assert shows(view.locator(".th-verdict"), "on 25 tokens") == notebook.printed(
            "look.verdict"
        )
        assert view.locator(".th-lens tbody tr").count() == 2 and view.locator("img").count() == 0

        view.get_by_role("button", name="Graph").click()
        side = settled(notebook.cell(0).locator(".th-graph")).locator(".th-side")
        shows(side, "layers.1.attention/scaled_dot_product_attention")
        side.get_by_text("Its kernels").click()
        assert "def attention(" in side.locator(".th-kernels pre").first.text_content()

        notebook.add("model.tokens.weight.data()[:] *= 2")
        shows(view.locator(".th-outdated"), "the parameters have changed")
        view.get_by_role("button", name="Refresh").click()
        view.and_(notebook.page.locator(":not([data-outdated])")).wait_for()
        shows(settled(view).locator(".th-notes"), "is patched")
        assert notebook.problems == []
