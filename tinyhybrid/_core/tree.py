"""Nested lists of arrays, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .tensor import Wrapper

#: The nesting without its arrays. It can be hashed if everything else in the nest can.
Structure = Any
LEAF = "*"


def flatten(tree: Any, leaf_type: type | tuple[type, ...]) -> tuple[list[Any], Structure]:
    """`[a, (b, 3)]` gives the leaves `[a, b]` and a structure that remembers the rest."""
    leaves: list[Any] = []
    return leaves, _describe(tree, leaf_type, leaves)


def describe_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Structure, list[Any]]:
    """The structure of `(args, kwargs)`, and the class and Spec of each array. It keeps none."""
    arrays: Sequence[Any] = args
    structure = None  # which stands for positional arrays alone
    for arg in args:
        if kwargs or not isinstance(arg, Wrapper):
            arrays, structure = flatten((args, kwargs), Wrapper)
            break
    if not args:
        arrays, structure = flatten((args, kwargs), Wrapper)
    return structure, [
        (type(each), None if each._is_symbol else each._tensor.spec) for each in arrays
    ]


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
