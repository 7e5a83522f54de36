"""No two modules of the package need each other, not even by an import inside a function."""

import ast
import graphlib
from pathlib import Path

import pytest

import tinyhybrid


def imports_in(node):
    """Every import statement that can run."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        yield node
    only_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if only_types else ast.iter_child_nodes(node):
        yield from imports_in(child)


def named_by(statement, package):
    """Full names, as tuples. They may end in a function's name, or in a submodule's."""
    if isinstance(statement, ast.Import):
        return [tuple(each.name.split(".")) for each in statement.names]
    base = package[: len(package) + 1 - statement.level] if statement.level else ()
    base += tuple(statement.module.split(".")) if statement.module else ()
    return [(*base, each.name) for each in statement.names]


def needs_of(root):
    """For each module, those that its imports run.

    Importing `a.b` runs the `__init__` of `a` too, unless the importer lies inside `a`.
    """
    files = {}
    for path in root.rglob("*.py"):
        parts = path.relative_to(root.parent).with_suffix("").parts
        files[parts[:-1] if parts[-1] == "__init__" else parts] = path
    needs = {}
    for module, path in files.items():
        found = set()
        for statement in imports_in(ast.parse(path.read_text("utf-8"))):
            for name in named_by(statement, path.parent.relative_to(root.parent).parts):
                chain = [name[:n] for n in range(1, len(name) + 1) if name[:n] in files]
                found.update(chain[-1:], (each for each in chain if module[: len(each)] != each))
        needs[".".join(module)] = {".".join(each) for each in found - {module}}
    return needs


def test_the_package_has_no_import_cycle():
    needs = needs_of(Path(tinyhybrid.__file__).parent)
    order = list(graphlib.TopologicalSorter(needs).static_order())  # its error lists the cycle
    assert order.index("tinyhybrid._core.tensor") < order.index("tinyhybrid.gluon.trainer")


@pytest.mark.parametrize(
    "sources",
    [
        {"a": "from . import b", "b": "def f():\n    from .a import g"},
        {"a": "import p.sub.c", "sub/__init__": "from ..a import g", "sub/c": ""},
        {"sub/__init__": "from .c import f", "sub/c": "from . import g"},
    ],
    ids=["in a function", "through a package", "through a re-export"],
)
def test_a_hidden_cycle_would_be_found(tmp_path, sources):
    (tmp_path / "p" / "sub").mkdir(parents=True)
    for name, source in sources.items():
        (tmp_path / "p" / f"{name}.py").write_text(source)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(needs_of(tmp_path / "p")).prepare()
