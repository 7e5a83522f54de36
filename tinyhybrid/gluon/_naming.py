"""Every parameter has a flat name (`dense0_weight`) and a path (`0.weight`).

Gluon 1 knows parameters by the first, and Gluon 2 by the second. Lookups take either. Only this
file knows which of the two a tree of blocks iterates.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .._core.errors import warn
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.names import Prefix, current_names
from .._mxnet.frontend.pickles import Pickled
from ._parameter import Parameter
from ._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from ._block import Block

_OUR_PACKAGE = __name__.partition(".")[0] + "."
_serials = itertools.count()


class Naming(Pickled):
    """A block's prefix and own parameters. It is also the scope in which its children are named."""

    key = ""  # under which the block first became a child, to save a search among its siblings

    def __init__(self, hint: str, prefix: str | None, shared: Mapping[str, Any] | None) -> None:
        parent: Naming | None = modes.block_scope
        self.serial = next(_serials)
        self.adopted: dict[str, Any] = {}  # what it took in from its containers, by path
        #: Has this block been named in Gluon 1's ways?
        self.by_hand = prefix is not None or shared is not None
        self._transparent = prefix == ""
        self._counts: Counter[str] = Counter()
        self._outer: list[tuple[Any, Any]] = []
        if prefix is None:
            prefix = (parent._next(hint) if parent else current_names().get(None, hint)) + "_"
        self.prefix: str = parent.prefix + prefix if parent else prefix
        if shared is not None:
            self.params = ParameterDict(getattr(shared, "prefix", ""), shared)
        elif parent is not None:
            self.params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
        else:
            self.params = ParameterDict(prefix)

    def _next(self, hint: str) -> str:
        self._counts[hint] += 1
        return f"{hint}{self._counts[hint] - 1}"

    def __enter__(self) -> Naming:
        self._outer.append((modes.block_scope, modes.names))
        if not self._transparent:
            modes.block_scope, modes.names = self, Prefix(self.prefix)
        return self

    def __exit__(self, *exception: object) -> None:
        modes.block_scope, modes.names = self._outer.pop()


def walk(root: Any) -> Iterator[tuple[str, Block]]:
    """Every block of a tree in order, with its path: "" for the root, else ending in a dot."""
    pending = [("", root)]
    while pending:
        path, block = pending.pop()
        yield path, block
        pending += [(f"{path}{key}.", child) for key, child in reversed(block._children.items())]


def named_parameters(root: Any) -> Iterator[tuple[str, str, Parameter]]:
    """(path, flat name, parameter) for every place in a tree that holds one."""
    for path, block in walk(root):
        for key, name, parameter in own_parameters(block):
            yield path + key, name, parameter


def own_parameters(block: Any) -> Iterator[tuple[str, str, Parameter]]:
    """(key, flat name, parameter) for those of one block."""
    declared, attributes = block._naming.params, block._reg_params
    for key, parameter in attributes.items():
        has_prefix = dict.get(declared, parameter.name) is parameter
        yield key, parameter.name if has_prefix else block.prefix + key, parameter
    for name, parameter in declared.items():
        if parameter not in attributes.values():
            yield name.removeprefix(declared.prefix), name, parameter


def collect(root: Any, select: str | None) -> ParameterDict:
    """A tree's parameters, or those with a name or path that the pattern `select` matches."""
    flat = any(_is_gluon1(block) for _, block in walk(root))
    found = ParameterDict(root._naming.params.prefix)
    for path, name, parameter in named_parameters(root):
        if select is None or re.match(select, path) or re.match(select, name):
            unique = dict.get(found, name, parameter) is parameter
            found[name if flat and unique else path] = parameter
            found._aliases.setdefault(name, parameter)
            found._aliases[path] = parameter
            parameter._path = found._paths.setdefault(parameter, path)
    if select is not None and not found:
        near = [name for _, name, _ in named_parameters(root) if re.search(select, name)]
        if near:
            warn(
                f"{select!r} selects no parameter, since a pattern must match from the start of a "
                f"name. For {near[0]!r}, write {'.*' + select!r}."
            )
    return found


def is_users(method: Any) -> bool:
    return not (method.__module__ or "").startswith(_OUR_PACKAGE)


def has_users_hybrid_forward(block: Block) -> bool:
    body = getattr(type(block), "hybrid_forward", None)
    return body is not None and is_users(body)


def _is_gluon1(block: Block) -> bool:
    by_name = block._naming.by_hand or block._naming.params._asked_by_name
    return by_name or has_users_hybrid_forward(block)
