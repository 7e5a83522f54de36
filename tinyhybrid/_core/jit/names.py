"""Whose code a function is, and which names it mentions. Only those can it read or write."""

from __future__ import annotations

import dis
import itertools
import os
import re
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ..origin import is_ours
from .places import OURS

_STANDARD = os.path.dirname(os.__file__) + os.sep
#: With these, code can reach an attribute that it does not spell out.
_REFLECTION = {"getattr", "setattr", "hasattr", "delattr", "vars", "__dict__", "attrgetter", "dir"}


class Names(NamedTuple):
    variables: frozenset[str]  # the global ones
    attributes: frozenset[str]
    assigned: frozenset[str]
    #: `math.pi` is ("math", "pi"). A name that is used whole is paired with "".
    pairs: frozenset[tuple[str, str]]
    imports: frozenset[str]
    reflects: bool


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]

    def named(*operations: str) -> frozenset[str]:
        return frozenset(s.argval for s in steps if s.opname.startswith(operations))

    texts = [item for c in code.co_consts for item in (c if type(c) is tuple else [c])]
    texts = [text for text in texts if isinstance(text, str)]
    fields = [name for text in texts if "{" in text for name in re.findall(r"\.(\w+)", text)]
    texts = [text for text in texts if text.isidentifier()]
    variables = named("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "STORE_NAME", "DELETE_GLOBAL")
    read = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR")
    pairs = {
        (step.argval, after.argval if after.opname.startswith(read) else "")
        for step, after in itertools.pairwise(steps)
        if step.opname.startswith("LOAD") and isinstance(step.argval, str)
    }
    return Names(
        variables,
        named(*read, "IMPORT_FROM").union(texts, fields, [code.co_name]),
        named("STORE_ATTR", "DELETE_", "STORE_GLOBAL", "STORE_NAME").union(texts),
        frozenset(pairs),
        named("IMPORT_NAME"),
        not _REFLECTION.isdisjoint(code.co_names) or any(s.opname == "MATCH_CLASS" for s in steps),
    )


@lru_cache(maxsize=4096)
def library_of(filename: str) -> str:
    """The name of this package, NumPy or a standard module. For the user's code it is empty."""
    if is_ours(filename):
        return OURS
    if filename.startswith("<frozen "):
        return filename[8:-1].partition(".")[0]
    _, installed, rest = filename.rpartition("-packages" + os.sep)
    if installed or not filename.startswith(_STANDARD):
        return "numpy" if installed and rest.startswith("numpy" + os.sep) else ""
    return filename.removeprefix(_STANDARD).split(os.sep)[0].removesuffix(".py")
