"""Layers and parameters that a block keeps in lists, tuples and dicts.

They join the tree under paths such as `layers.0`, unless they may belong to another network.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from .._core.errors import ArgumentError, warn
from ._naming import Naming, named_parameters, walk
from ._parameter import Parameter
from ._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from ._block import Block

_OUR_OWN = {"_children", "_reg_params", "_last_call", "_forward_hooks", "_forward_pre_hooks"}
#: The parameters that some Trainer has been given.
TRAINED: WeakSet[Parameter] = WeakSet()
#: The networks that leave something out.
INCOMPLETE: WeakSet[Block] = WeakSet()


def adopt_held(root: Any) -> list[tuple[Block, str, Any]]:
    """Bring the tree up to date with its containers. Returns what stays out, and where it is."""
    pending, strangers = [root], []
    while pending:
        block = pending.pop()
        held = {
            path: item
            for name, value in vars(block).items()
            if isinstance(value, list | tuple | dict) and name not in _OUR_OWN
            for path, item in _contents(name, value)
        }
        if held or block._naming.adopted:
            strangers += [(block, path, held[path]) for path in _adopt(root, block, held)]
        pending += block._children.values()
    return strangers


def adopt_held_or_warn(root: Any) -> None:
    strangers = adopt_held(root)
    known = _members(root) if strangers else set()
    for block, path, item in strangers:
        name = path.partition(".")[0]
        if id(item) not in known and _is_learned(item, vars(block)[name]):
            INCOMPLETE.add(root)
            warn(
                f"{type(block).__name__}.{name} holds a {type(item).__name__} in a container. "
                "It will not be trained or saved with this network. If it should be, give it an "
                "attribute of its own, or use nn.Sequential or register_child."
            )


def refuse_untrained(stepping: list[Parameter]) -> None:
    """Raise if their network leaves out a part that gets gradients, which no Trainer will use."""
    for root in list(INCOMPLETE):
        known = _members(root)
        if stepping and known.isdisjoint(map(id, stepping)):
            continue
        for block, path, item in adopt_held(root):
            own = [item] if isinstance(item, Parameter) else [p for *_, p in named_parameters(item)]
            idle = [p for p in own if id(p) not in known and p not in TRAINED]
            if any(getattr(x.node, "fresh", False) for p in idle for x in p._copies.values()):
                raise ArgumentError(
                    f"{type(block).__name__}.{path} gets gradients, but no Trainer has it: what "
                    "was made elsewhere and is kept in a container is no part of the network",
                    hint="To train it, give it an attribute of its own, or use nn.Sequential or "
                    'register_child.\nTo keep it so, freeze it: .setattr("grad_req", "null").',
                )


def _adopt(root: Block, block: Block, held: dict[str, Any]) -> list[str]:
    """Returns the paths of what it could not take in."""
    naming, left = block._naming, []
    former = {id(item) for item in naming.adopted.values()}
    for path in [path for path, item in naming.adopted.items() if held.get(path) is not item]:
        del naming.adopted[path]
        block._children.pop(path, None)
        naming.params.pop(naming.params.prefix + path, None)
    new = {path: item for path, item in held.items() if path not in naming.adopted}
    known = _members(root) if new else set()
    for path, item in new.items():
        if id(item) in known:
            continue
        if (id(item) in former or _is_free(item, block)) and _take(block, path, item):
            naming.adopted[path] = item
            known.add(id(item))
        else:
            left.append(path)
    return left


def _is_free(item: Any, holder: Block) -> bool:
    """A block that is older than its holder may be kept out on purpose, as a teacher is."""
    if isinstance(item, Parameter):
        return not (item._path or item._is_attribute)
    return not item._naming.key and item._naming.serial > holder._naming.serial


def _take(block: Block, path: str, item: Any) -> bool:
    if isinstance(item, Parameter):
        block._naming.params[block._naming.params.prefix + path] = item
    elif hasattr(block, "add"):  # a container would run a new child
        return False
    else:
        try:
            block.register_child(item, path)
        except ArgumentError:  # a plain Block within a HybridBlock
            return False
    return True


def _members(root: Block) -> set[int]:
    return {id(block) for _, block in walk(root)} | {id(p) for *_, p in named_parameters(root)}


def _is_learned(item: Any, container: Any) -> bool:
    if isinstance(item, Parameter):  # a ParameterDict is a view of some network
        return item._grad_req != "null" and not isinstance(container, ParameterDict)
    return any(named_parameters(item))


def _contents(path: str, value: Any, depth: int = 4) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple | dict):
        pairs = iter(value.items() if isinstance(value, dict) else enumerate(value))
        found = False
        for key, item in itertools.islice(pairs, 100 if depth else 0):
            for each in _contents(f"{path}.{key}", item, depth - 1):
                found = True
                yield each
        for key, item in pairs if found else ():  # otherwise it may be a whole dataset
            yield from _contents(f"{path}.{key}", item, depth - 1)
    elif isinstance(value, Parameter) or isinstance(
        getattr(value, "__dict__", {}).get("_naming"), Naming
    ):
        yield path, value
