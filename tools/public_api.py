"""Write down everything public: the API reference, and the record that the tests hold us to.

    python tools/public_api.py

Public means: in the `__all__` of a module whose path has no underscore, or a member without an
underscore of such a class. The record only ever grows. What was recorded must keep working.
"""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RECORD, REFERENCE = ROOT / "tests" / "public_api.txt", ROOT / "docs" / "api"
PACKAGE = "tinyhybrid"
#: The pages of the reference, and the modules with which each begins. The rest share one page.
PAGES = {
    "ndarray": ["ndarray"],
    "numpy": ["numpy", "numpy_extension"],
    "symbol": ["symbol", "executor"],
    "gluon": ["gluon"],
    "training": ["autograd", "initializer", "optimizer", "lr_scheduler", "metric", "kvstore"],
    "notebooks": ["widgets", "course", "extend", "datasets"],
}
#: In the record, stands for a default that has no literal.
OTHER_DEFAULT = "..."


def modules() -> list[ModuleType]:
    found = [importlib.import_module(PACKAGE)]
    for module in found:  # the list grows as we go
        for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
            name = f"{module.__name__}.{child.name}"
            if child.name[0] != "_" and (loaded := importlib.import_module(name)).__name__ == name:
                found += [loaded] * hasattr(loaded, "__all__")
    return sorted(found, key=lambda module: module.__name__)


def is_ours(thing: Any) -> bool:
    """Not just NumPy's, under our name."""
    module = getattr(thing, "__module__", None) or ""
    return module.startswith(PACKAGE) and not hasattr(thing, "_is_fallback")


def members(kind: type, public: set[type]) -> list[str]:
    """Its own, and those that it inherits from our private classes alone."""
    inherited = {base for parent in kind.__mro__[1:] if parent in public for base in parent.__mro__}
    own = [base for base in kind.__mro__ if is_ours(base) and base not in inherited]
    names = {name for base in own for name in vars(base) if name[0] != "_"}
    return sorted(names - {"count", "index"} if issubclass(kind, tuple) else names)


def everything() -> Iterator[tuple[str, Any]]:
    """Each public name, without the package's, and what it names."""
    named = [
        (f"{module.__name__}.{name}".removeprefix(PACKAGE + "."), getattr(module, name))
        for module in modules()
        for name in sorted(module.__all__)
    ]
    public, opened = {each for _, each in named if inspect.isclass(each)}, set()
    for path, thing in sorted(named, key=lambda pair: page_order(pair[0])):
        yield path, thing
        if inspect.isclass(thing) and is_ours(thing) and thing not in opened:
            opened.add(thing)
            for name in members(thing, public):
                yield f"{path}.{name}", getattr(thing, name, None)


def page_of(path: str) -> str:
    first = path.partition(".")[0] if "." in path else ""
    return next((page for page, starts in PAGES.items() if first in starts), "other")


def page_order(path: str) -> tuple[Any, ...]:
    """A thing with several names is described under the shortest, except the package's own."""
    return "." not in path, path.count("."), path.startswith("gluon.metric"), path


def parameters(thing: Any) -> list[str] | None:
    """As they are written in a `def`, with the `/` and the `*`. None if it is not ours to call."""
    if not callable(thing) or not is_ours(thing):
        return None
    if getattr(thing, "__init__", None) is object.__init__ and hasattr(thing, "_wrap"):
        return None  # users never call the class, and compiled it has no signature
    try:
        signature = inspect.signature(thing)
    except ValueError:  # a class that inherits a built-in constructor
        return None
    plain = [
        each.replace(annotation=each.empty, default=_Shown.of(each.default))
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    text = str(inspect.Signature(plain))[1:-1]
    return [each.replace(_Shown.COMMA, ",") for each in text.split(", ") if each]


class _Shown(str):
    """A default that prints the same on every machine."""

    COMMA = "\0"

    @classmethod
    def of(cls, default: Any) -> Any:
        if default is inspect.Parameter.empty:
            return default
        return cls(repr(default).replace(",", cls.COMMA) if _is_literal(default) else OTHER_DEFAULT)

    def __repr__(self) -> str:
        return str.__str__(self)


def _is_literal(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


def flags() -> list[str]:
    """The subcommands of `tinyhybrid`, and their options."""
    parser = importlib.import_module(f"{PACKAGE}.__main__")._parser()
    (commands,) = parser._subparsers._group_actions
    return [
        f"$ {name} {flag}"
        for name, command in commands.choices.items()
        for flag in command._option_string_actions
    ]


def record_lines() -> list[str]:
    """A name, and after tabs its parameters. A name alone promises only to exist."""
    lines = ["\t".join([path, *(parameters(thing) or [])]) for path, thing in everything()]
    return sorted(lines + flags())


def reference() -> dict[str, str]:
    """The text of each page."""
    sections: dict[str, list[str]] = {}
    described: dict[Any, str] = {}
    classes: dict[str, str] = {}
    for path, thing in everything():
        owner, _, name = path.rpartition(".")
        if inspect.ismodule(thing):
            continue
        if owner in classes:
            sections[classes[owner]].append(f"  - {_entry(name, thing)}")
            continue
        entries = sections.setdefault(owner, [])
        key = getattr(thing, "_operator", id(thing)) if callable(thing) else path
        first_module, _, first_name = described.setdefault(key, path).rpartition(".")
        if first_module != owner:
            entries.append(name)  # a bare name is described in another module
        elif first_name != name:
            entries.append(f"- `{name}`: the same as `{first_name}`.")
        else:
            entries.append(f"- {_entry(name, thing)}")
            classes.update({path: owner} if inspect.isclass(thing) else {})

    pages: dict[str, list[str]] = {}
    for module, entries in sorted(sections.items()):
        imported = importlib.import_module(f"{PACKAGE}.{module}".rstrip("."))
        aliases = ", ".join(f"`{each}`" for each in entries if " " not in each)
        listed = "\n".join(each for each in entries if " " in each)
        parts = [f"## {f'mx.{module}'.rstrip('.')}", _summary(imported), listed]
        parts += [f"Also here, and described under another module: {aliases}."] * bool(aliases)
        pages.setdefault(page_of(f"{module}."), []).extend(filter(None, parts))
    note = "Written from the source by `tools/public_api.py`. At a prompt, `name?` says more."
    rows = ["| Page | Modules |", "|---|---|"]
    for page, starts in {**PAGES, "other": []}.items():
        listed = ", ".join(f"`mx.{each}`" for each in starts) or "all the rest"
        rows.append(f"| [{page}]({page}.md) | {listed} |")
    texts = {page: [f"# API reference: {page}", note, *parts] for page, parts in pages.items()}
    texts["README"] = ["# API reference", note, "\n".join(rows)]
    return {f"{page}.md": "\n\n".join(parts) + "\n" for page, parts in texts.items()}


def _entry(name: str, thing: Any) -> str:
    given = parameters(thing)
    call = name if given is None else f"{name}({', '.join(given)})"
    if given is not None or isinstance(thing, (property, cached_property)):
        return f"`{call}`: {_summary(thing)}".removesuffix(": ")
    if inspect.isclass(thing) and is_ours(thing):
        return f"`{call}`: {_summary(thing)}"
    is_numpys = (getattr(thing, "__module__", None) or "").startswith("numpy")
    return f"`{call}`" + ": NumPy's." * (is_numpys or hasattr(thing, "_is_fallback"))


def _summary(thing: Any) -> str:
    return re.sub(r"\s+", " ", (inspect.getdoc(thing) or "").partition("\n\n")[0])


def broken_promise(line: str, present: dict[str, Any]) -> str:
    """Why a call that fitted this line of the record may not work now; or nothing."""
    path, *old = line.split("\t")
    if path.startswith("$"):
        return "" if path in flags() else f"{path} is gone"
    try:
        thing = present[path] if path in present else pkgutil.resolve_name(f"{PACKAGE}.{path}")
    except (AttributeError, ImportError):
        return f"{path} is gone"
    new = parameters(thing) or []
    by_position = [each for each in _before_star(old) if each != "/"]
    names = {each.partition("=")[0] for each in old}
    fits = (
        all(_still_given(each, new) for each in old if each not in ("*", "/"))
        and _names(by_position)
        == _names([p for p in _before_star(new) if p != "/"])[: len(by_position)]
        and all("=" in each or each[0] in "*/" or each in names for each in new)
    )
    return "" if fits else f"{path}({', '.join(old)}) has become ({', '.join(new)})"


def _before_star(given: list[str]) -> list[str]:
    return given[: next((i for i, each in enumerate(given) if each[0] == "*"), len(given))]


def _names(given: list[str]) -> list[str]:
    return [each.partition("=")[0] for each in given]


def _still_given(old: str, new: list[str]) -> bool:
    """With the same default. One that had none may gain one."""
    return old in new or old in _names(new)


def main() -> None:
    present = dict(everything())
    recorded = RECORD.read_text("utf-8").splitlines() if RECORD.exists() else []
    if broken := [why for line in recorded if (why := broken_promise(line, present))]:
        sys.exit("\n".join(["Programs that work now would break:", *broken]))
    paths = {line.partition("\t")[0]: line for line in [*recorded, *record_lines()]}
    RECORD.write_text("\n".join(sorted(paths.values())) + "\n", "utf-8")
    REFERENCE.mkdir(exist_ok=True)
    for name, text in reference().items():
        (REFERENCE / name).write_text(text, "utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    main()
