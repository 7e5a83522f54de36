"""Looking into the user's functions: whose they are, their code, and what they close over."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from functools import partial
from types import CellType, CodeType, MethodType
from typing import Any


def owner_of(subject: Any) -> Any:
    """The object behind a method or a `partial`. Anything else is its own owner."""
    while isinstance(subject, partial):
        subject = subject.func
    return subject.__self__ if isinstance(subject, MethodType) else subject


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def name_uses(code: CodeType) -> list[tuple[str, str]]:
    """Each instruction that has a name, such as `("LOAD_GLOBAL", "net")`."""
    instructions = (each for part in with_inner(code) for each in dis.get_instructions(part))
    return [(each.opname, each.argval) for each in instructions if isinstance(each.argval, str)]


def content_of(cell: CellType, unset: Any = None) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable is not set yet
        return unset
