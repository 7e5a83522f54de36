"""Finding which saved array belongs to which parameter of a tree of blocks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._naming import named_parameters, walk
from ._saving import Options, Saved, load, read


def load_block(root: Any, source: Any, options: Options) -> None:
    """Load a tree of blocks, under whichever way of naming its parameters fits the most arrays."""
    saved, label = read(source)
    saved = _translated(walk(root), saved)
    places = list(named_parameters(root))
    paths = {path: parameter for path, _, parameter in places}
    flat = {name: parameter for _, name, parameter in places}
    for path, parameter in reversed(paths.items()):
        parameter._path = path
    # A SymbolBlock's names are shorter when it is a child. MXNet saves those even when it is not.
    as_child = {name[2:]: each for name, each in root._collect_params_with_prefix("0").items()}
    schemes = [root._collect_params_with_prefix(), as_child, paths]
    if set(flat.values()) == set(paths.values()):  # else flat names are ambiguous
        short = {name.removeprefix(root.prefix): parameter for name, parameter in flat.items()}
        schemes += [flat, short, flat | paths]
        # The same network, built again, differs only in the number within its prefix.
        old_prefix = next(iter(saved), "").partition("_")[0] + "_"
        renumbered = {old_prefix + name: parameter for name, parameter in short.items()}
        if renumbered.keys() == saved.keys():
            schemes.append(renumbered)
    load(max(schemes, key=lambda names: len(names.keys() & saved.keys())), saved, label, options)


def _translated(blocks: Iterable[tuple[str, Any]], saved: Saved) -> Saved:
    """Let each block rewrite the entries under its path."""
    for path, block in blocks:
        if block._translate_saved is not None:
            own = {key: saved.pop(key) for key in list(saved) if key.startswith(path)}
            new = block._translate_saved({key[len(path) :]: value for key, value in own.items()})
            saved.update({path + key: value for key, value in new.items()})
    return saved
