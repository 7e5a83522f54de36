"""Every Python example in the manual runs. Those of one page share a process, in order."""

import ctypes
import importlib.util
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
EXAMPLES = {
    path.name: "\n".join(blocks)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", path.read_text("utf-8"), re.S | re.M))
}
#: What JupyterHub gives to a configuration file.
PROVIDED = "from traitlets.config import Config as get_config\n"


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path):
    script = PROVIDED * ("get_config()" in EXAMPLES[page]) + EXAMPLES[page]
    if "import torch" in script and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    if "import onnxruntime" in script and not importlib.util.find_spec("onnxruntime"):
        pytest.skip("ONNX Runtime is not installed")
    if "use_simulator" in script and not (sys.platform == "linux" and shutil.which("g++")):
        pytest.skip("the simulator needs Linux and a C++ compiler")
    (tmp_path / "example.py").write_text(script, "utf-8")
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "example.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "path",
    [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            assert anchor in anchors(linked), target


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_pages_that_code_and_notebooks_name_exist():
    sources = [ROOT / "run.py", *ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("docs/*.ipynb")]
    for folder in ("tinyhybrid", "tools", "benchmarks"):
        sources += (ROOT / folder).rglob("*.py")
    named = {
        (source.name, *each)
        for source in sources
        for each in re.findall(r"(?:docs/|\]\()([a-z-]+\.md)#?([\w-]*)", source.read_text("utf-8"))
    }
    assert len(named) > 3
    for source, name, anchor in named:
        assert (ROOT / "docs" / name).exists(), (source, name)
        assert not anchor or anchor in anchors(ROOT / "docs" / name), (source, name, anchor)


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    pages = sorted(ROOT.glob("docs/*.md"))
    assert [page.name for page in pages if f"(docs/{page.name})" not in README] == []
    shown = re.findall(r"\(pictures/(.*?)\)", "".join(page.read_text("utf-8") for page in pages))
    assert set(shown) == {path.name for path in ROOT.glob("docs/pictures/*.png")}


def test_the_readme_gives_the_size_of_each_part():
    tool = runpy.run_path(str(ROOT / "tools" / "count_lines.py"))
    rows = re.findall(r"\| (.*) \| ([\d,]+) \|", tool["TABLE"].search(README)[0])
    stated = {part: int(count.replace(",", "")) for part, count in rows}
    assert stated == pytest.approx(tool["counts"](), rel=0.05), "run tools/count_lines.py"


def test_the_readme_gives_the_measured_ratios():
    results = (ROOT / "docs" / "performance.md").read_text("utf-8")
    models = "lenet resnet_train resnet_infer transformer lstm tiny_mlp"
    rows = [*(f"`{name}`" for name in models.split()), "geometric mean"]
    measured = [float(re.search(row + r".*?\*\*(.*?)\*\*", results)[1]) for row in rows]
    stated = re.search(r"^(\| [\d.]+ )+\|$", README, re.M)[0].strip("|").split("|")
    assert [float(each) for each in stated] == pytest.approx(measured, abs=0.0055)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc on Linux")
def test_the_example_of_a_kernel_runs(tmp_path):
    (source,) = re.findall(
        r"^```c\n(.*?)^```", (ROOT / "docs/contributing.md").read_text(), re.S | re.M
    )
    source += "Kernel found; void register_kernel(const char *n, int l, Kernel k) { found = k; }"
    (tmp_path / "cube.c").write_text(source)
    options = ["-shared", "-fPIC", "-DLEVEL=0", f"-I{ROOT}/tinyhybrid/_cython/kernels"]
    subprocess.run(["cc", *options, "cube.c", "-o", "cube.so"], cwd=tmp_path, check=True)
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(str(tmp_path / "cube.so")), "found").value
    x, y = (ctypes.c_float * 2)(2, -3), (ctypes.c_float * 2)()
    operands = (ctypes.c_void_p * 2)(ctypes.addressof(x), ctypes.addressof(y))
    kernel = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(address)
    assert kernel(operands, (ctypes.c_int64 * 1)(2)) == 0 and list(y) == [8, -27]
