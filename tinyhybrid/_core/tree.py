"""Nested lists of arrays, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

#: The nesting without its arrays. It can be hashed if everything else in the nest can.
Structure = Any
LEAF = "*"


def flatten(tree: Any, leaf_type: type | tuple[type, ...]) -> tuple[list[Any], Structure]:
    """`[a, (b, 3)]` gives the leaves `[a, b]` and a structure that remembers the rest."""
    leaves: list[Any] = []
    return leaves, _describe(tree, leaf_type, leaves)


def flatten_call(
    args: tuple[Any, ...], kwargs: dict[str, Any], leaf_type: type
) -> tuple[Sequence[Any], Structure]:
    """`flatten((args, kwargs))`, which most calls need no walk for."""
    for arg in args:
        if not isinstance(arg, leaf_type):
            break
    else:
        if not kwargs:
            return args, (tuple, ((tuple, (LEAF,) * len(args)), (dict, ())))
    return flatten((args, kwargs), leaf_type)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The reverse of `flatten`."""
    return _build(structure, iter(leaves))


def _describe(item: Any, leaf_type: type | tuple[type, ...], leaves: list[Any]) -> Structure:
    if isinstance(item, leaf_type):
        leaves.append(item)
        return LEAF
    if isinstance(item, (list, tuple)):
        return type(item), tuple([_describe(each, leaf_type, leaves) for each in item])
    if isinstance(item, dict):
        return dict, tuple([(key, _describe(item[key], leaf_type, leaves)) for key in item])
    if isinstance(item, float) and item == 0:
        return None, (str(item), item)  # with the sign, since 0.0 == -0.0
    return None, (type(item), item)  # with the type, since 1 == 1.0 == True


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure == LEAF:
        return next(leaves)
    kind, content = structure
    if kind is None:
        return content[1]
    if kind is dict:
        return {key: _build(each, leaves) for key, each in content}
    items = [_build(each, leaves) for each in content]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)
