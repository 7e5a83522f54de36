"""Finding all that the traced code can read or write, before it does so.

It starts from the arguments. Each function that begins to run adds its variables, and the names
that it mentions. Those are looked up in every object that has been reached, which reaches more.
Each object gets a guard, and a copy that later tells what was written.
"""

from __future__ import annotations

import builtins
import dis
import enum
import re
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..origin import Origin
from ..tensor import Tensor, Wrapper
from .guards import (
    Equal,
    Guard,
    Guards,
    LikeArray,
    LikeContainer,
    LikeNumpyArray,
    LikeObject,
    attribute,
)
from .names import Names, library_of
from .places import (
    CONTAINERS,
    FIXED,
    OURS,
    PARTS,
    PLAIN,
    Change,
    Place,
    contents_of,
    is_made_by_class,
    is_our_class,
    parts_of,
)

MOST_VALUES, MOST_BYTES, DEEPEST = 100_000, 1 << 22, 80  # past these, guards would cost too much
_MADE_ANEW = (tuple, frozenset, slice, types.MethodType, types.BuiltinFunctionType)  # by each use
_OVERRIDABLE = ("forward", "hybrid_forward")


class Untraceable(BaseException):
    """Ends a trace before it does harm. The traced code's `except Exception` must not catch it."""

    def __init__(self, reason: str, for_now: bool = False, is_chance: bool = False) -> None:
        self.reason, self.for_now, self.is_chance = reason, for_now, is_chance
        self.origin: Origin | None = None


class Survey:
    """Unless it is `strict` it stops for nothing, and serves only to undo what was written."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], strict: bool = True) -> None:
        self.guards, self.strict = Guards(), strict
        self.stops: list[Untraceable] = []  # what would have ended it, had it been strict
        self.places: dict[Any, Place] = {}
        self.ran: dict[types.CodeType, Any] = {}  # with what `enter` was told
        self.assigned: set[str] = set()
        self._users_names: set[str] = set()
        self._our_names: set[str] = set()  # which apply only to instances of our classes
        self._pairs: dict[str, set[str]] = {}
        self._reflects, self._count = False, 0
        self._namespaces: list[Place] = []  # the places that have entries
        self._functions: dict[types.CodeType, list[Place]] = {}
        self._keys: list[Any] = []
        self._scopes: dict[int, Any] = {}  # given to `exec`: local, unless reached from outside
        self.tensors: set[Tensor] = set()  # those that were reached bare, as a parameter's are
        self.undone: list[Change] = []
        self._given = args, kwargs

    def start(self, names: tuple[str, ...] = ()) -> None:
        args, kwargs = self._given
        for position in sorted(range(len(args)), key=lambda i: not isinstance(args[i], Wrapper)):
            name = names[position] if position < len(names) else f"argument {position - len(names)}"
            self.guards.arguments.append((position, self._guard(args[position], name, 0)))
        self.guards.keywords.extend([(key, self._guard(kwargs[key], key, 0)) for key in kwargs])

    def add_root(self, value: Any, source: str) -> None:
        self.guards.others.append((value, self._guard(value, source, 0)))

    def enter(self, code: types.CodeType, names: Names, library: str, variables: Any) -> None:
        """`code` is about to run, with these global `variables`."""
        self.ran[code] = names, library, variables
        self.assigned |= names.assigned
        known = self._our_names if library == OURS else self._users_names
        news = names.attributes - known
        known |= news
        self._reflects |= names.reflects and library in ("", "dataclasses", "copy")
        for place in self._functions.get(code, ()):
            self._open_function(place)
        if not library:
            for name, after in names.pairs:
                self._pairs.setdefault(name, set()).add(after)
            if code.co_name == "<module>" and "__name__" not in variables:
                self._scopes[id(variables)] = variables
            if id(variables) not in self._scopes or (id(variables), "variables") in self.places:
                self._look_up(self._namespace(variables, "", 0), names.variables)
            for name in (names.variables - variables.keys()) & vars(builtins).keys():
                if not callable(vars(builtins)[name]):  # someone has put a setting there
                    self._look_up(self._namespace(vars(builtins), "", 0), [name])
            for name in names.imports - {""}:
                if name not in sys.modules:
                    self.stop(f"it imports {name}", for_now=True)
                self._guard(sys.modules.get(name), name, 0, whole=True)
        for place in self._namespaces:  # the list may grow as we go
            if library != OURS:
                self._look_up(place, self._names_for(place))
            elif place.unguarded is not None:
                self._look_up(place, news - place.unguarded)
            elif code.co_name in place.entries and isinstance(place.value, type):
                self._look_up(place, self._names_for(place))

    def stop(self, reason: str, **facts: bool) -> Guard:
        self.stops.append(Untraceable(reason, **facts))
        if self.strict:
            raise self.stops.pop()
        return Guard("", None)

    def has_seen_the_cells_of(self, code: types.CodeType) -> bool:
        return code in self._functions or any(code in each.co_consts for each in self.ran)

    def finish(self) -> None:
        """Complete the guards, now that all the names are known."""
        for key in self._keys:  # a dict finds only that very object
            if (place := self.places.get(id(key))) and isinstance(place.guard, LikeObject):
                place.guard.pinned = key
        for place in self._namespaces:
            guard, kind = place.guard, type(place.value)
            lacking = place.names - place.entries.keys()
            if place.unguarded is not None:  # our code reads no attribute that may be lacking
                lacking &= self._users_names | {
                    name for name in _OVERRIDABLE if hasattr(kind, name)
                }
            elif is_our_class(place.value):
                self._guard_inherited(place)
            elif isinstance(place.value, type) or (self._is_read_whole(place) and guard.slot >= 0):
                guard.count = len(place.entries)  # Python itself calls methods such as `__bool__`
            guard.absent = sorted(lacking)
            guard.has_entries = bool(guard.names or lacking or guard.count >= 0)
        self.guards.others[:] = [each for each in self.guards.others if not _is_empty(each[1])]

    def _guard_inherited(self, place: Place) -> None:
        """One of our layers may yet be given a `forward` of its own."""
        kind, attributes = place.value, place.guard.attributes
        if any(type(each.value) is kind for each in self._namespaces):
            for name in set(_OVERRIDABLE) - place.entries.keys() - dict(attributes).keys():
                if hasattr(kind, name):
                    attributes.append((name, Guard(f"{kind.__name__}.{name}", getattr(kind, name))))

    # Reaching

    def _guard(self, value: Any, source: str, depth: int, whole: bool = False) -> Guard:
        self._count += 1
        if self._count > MOST_VALUES or depth > DEEPEST:
            return self.stop(f"it can reach too much to keep watch on, by way of {source[:60]}")
        kind: Any = type(value)
        if issubclass(kind, PLAIN) and not hasattr(value, "__dict__"):
            return Equal(source, value)
        if id(value) in self.places and not isinstance(value, (type, types.ModuleType)):
            return self.places[id(value)].guard
        owner = value.__name__ if isinstance(value, types.ModuleType) else _module_of(value)
        is_random = owner.startswith(("numpy.random", "secrets")) or owner in ("random", "_random")
        if is_random and not isinstance(value, types.ModuleType):
            return self.stop(f"it draws random numbers from {source}", is_chance=True)
        if isinstance(value, (type, types.ModuleType)):
            self._reach_definition(value, source, depth, whole)
            return Guard(source, value)
        if isinstance(value, enum.Enum) and parts_of(kind) is not None:
            member: Any = self._reach_object(value, source, depth)
            member.pinned = value
            return member
        if kind is Tensor:
            self.tensors.add(value)
        if (
            isinstance(value, FIXED)
            or kind is object
            or hasattr(kind, "is_cache")
            or owner in ("typing", "re", "pathlib")
        ):
            return Guard(source, value)
        if isinstance(value, Wrapper):
            if kind._is_symbol:
                return Guard(source, value)
            return self._place(value, LikeArray(source, value, self._slot()), depth).guard
        if kind is np.ndarray and value.dtype != object:
            if value.nbytes > MOST_BYTES:
                return self.stop(f"{source} is too large a NumPy array to compare at each call")
            return self._place(value, LikeNumpyArray(source, value, self._slot()), depth).guard
        if owner.partition(".")[0] in (OURS, "numpy") and hasattr(value, "__code__"):
            cells = value.__code__.co_freevars if kind is types.FunctionType else ()
            if set(cells) <= {"__class__"}:
                return Guard(source, value)  # it can hold nothing of the user's
        return self._reach_object(value, source, depth)

    def _reach_object(self, value: Any, source: str, depth: int) -> Guard:
        kind: Any = type(value)
        if (parts := parts_of(kind)) is None:
            return self.stop(f"it uses {source}, a {kind.__name__}, whose state cannot be seen")
        slot = -1 if kind in _MADE_ANEW else self._slot()
        guard: Any = (LikeContainer if kind in (list, tuple, dict) else LikeObject)(
            source, kind, slot
        )
        place = Place(value, guard, depth) if slot < 0 else self._place(value, guard, depth)
        if isinstance(value, CONTAINERS):
            if len(value) > MOST_VALUES // 10:
                return self.stop(f"{source} holds too many items to compare at each call")
            self._read_contents(place)
        if type(guard) is LikeContainer:
            return guard
        if kind not in PARTS:
            self._reach_definition(kind, kind.__name__, depth)
        self._read_attributes(place, parts)
        if kind is types.FunctionType:
            self._functions.setdefault(value.__code__, []).append(place)
            if not library_of(value.__code__.co_filename):
                self._namespace(value.__globals__, "", depth)
                guard.attributes.append(("__globals__", Guard(source, value.__globals__)))
            if value.__code__ in self.ran:
                self._open_function(place)
        if hasattr(kind, "__dictoffset__") and (kind.__dictoffset__ or kind is threading.local):
            self._add_entries(place, vars(value))
        return guard

    def _read_contents(self, place: Place) -> None:
        value, guard = place.value, place.guard
        place.contents = contents_of(value)
        if isinstance(value, (dict, set, frozenset)):
            self._keys += value
            for key in value:
                if not isinstance(key, (*PLAIN, *FIXED, type, Wrapper)):
                    self.add_root(key, f"a key of {guard.source}")
        if isinstance(value, (set, frozenset)):
            guard.members = set(value)
            return
        if type(guard) is LikeObject:
            guard.contents = LikeContainer(guard.source, guard.kind, -1)
            guard = guard.contents
        guard.keys = list(value) if isinstance(value, dict) else None
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            guard.items.append(self._guard(item, f"{guard.source}[{key!r}]", place.depth + 1, True))

    def _open_function(self, place: Place) -> None:
        """Its defaults and the variables of its closure matter only once it runs."""
        function = place.value
        self._read_attributes(place, ("__defaults__", "__kwdefaults__"))
        cells = LikeContainer(place.guard.source, tuple, -1)
        cells.items = [
            self._guard(cell, name, place.depth + 1)
            for name, cell in zip(
                function.__code__.co_freevars, function.__closure__ or (), strict=True
            )
        ]
        if cells.items:
            place.guard.attributes.append(("__closure__", cells))

    def _read_attributes(self, place: Place, names: tuple[str, ...]) -> None:
        for name in names:
            value = place.attributes[name] = attribute(place.value, name)
            is_detail = name.startswith("__") or name == "cell_contents"
            source = place.guard.source + ("" if is_detail else f".{name}")
            whole = name != "cell_contents"
            place.guard.attributes.append(
                (name, self._guard(value, source, place.depth + 1, whole))
            )

    def _reach_definition(self, value: Any, source: str, depth: int, whole: bool = False) -> None:
        """A module or a class. Its entries are guarded once, however many things lead to it."""
        if isinstance(value, type):
            for base in (*value.__mro__, *type(value).__mro__):
                owner = _module_of(base).partition(".")[0]
                # A class says "builtins" too if its code ran in a dict that has no `__name__`.
                is_nameless = owner == "builtins" and is_made_by_class(base)
                if is_nameless or not (owner in sys.stdlib_module_names or owner == "numpy"):
                    self._namespace(base, base.__name__, depth)
        else:
            place = self._namespace(vars(value), source, depth)
            place.aliases.add("" if whole else source.rpartition(".")[2])
            self._look_up(place, self._names_for(place))

    def _namespace(self, owner: Any, source: str, depth: int) -> Place:
        if (id(owner), "variables") not in self.places:
            guard = LikeObject(source, type(owner), -1)
            guard.is_namespace = not isinstance(owner, type)
            place = self.places[id(owner), "variables"] = Place(owner, guard, depth)
            self.guards.others.append((owner, guard))
            self._add_entries(place, owner if guard.is_namespace else vars(owner))
        return self.places[id(owner), "variables"]

    def _place(self, value: Any, guard: Any, depth: int) -> Place:
        self.guards.slots.append(guard)
        place = self.places[id(value)] = Place(value, guard, depth)
        return place

    def _slot(self) -> int:
        return len(self.guards.slots)

    # Looking names up

    def _add_entries(self, place: Place, entries: Any) -> None:
        place.entries = dict(entries)
        self._namespaces.append(place)
        self._look_up(place, self._names_for(place))

    def _names_for(self, place: Place) -> set[str]:
        value, names = place.value, self._users_names
        if place.guard.is_namespace:  # a module's variables, as in `config.scale`
            after = {name for alias in place.aliases for name in self._pairs.get(alias, ())}
            if _is_our_module(place):  # which adds names as they are asked for
                return after & place.entries.keys()
            if "" not in after and "" not in place.aliases:
                return after
        elif is_our_class(value):
            methods = [name for name in place.entries.keys() & self._our_names if name[0] != "_"]
            return {n for n in methods if getattr(place.entries[n], "__code__", None) in self.ran}
        elif isinstance(value, types.FunctionType):
            return (
                names & {*place.entries, *self.assigned}
                if value.__code__ in self.ran
                else names & {*place.entries}
            )
        more = set() if place.unguarded is None else self._our_names
        if self._is_read_whole(place):
            more = more | {name for name in place.entries if not name.startswith("__")}
        return names | more.difference(place.unguarded or ())

    def _is_read_whole(self, place: Place) -> bool:
        """Comparing or printing a `SimpleNamespace` reads all of it, with no Python code."""
        if isinstance(place.value, types.SimpleNamespace):
            return self._reflects or "" in self._pairs.get(place.guard.source.split(".")[-1], ())
        return self._reflects

    def _look_up(self, place: Place, names: Any) -> None:
        new = set(names) - place.names - {"", "__dict__", "__class__"}
        if not new:
            return
        place.names |= new
        guard = place.guard
        if "random" in new and guard.is_namespace and place.entries.get("__name__") == "numpy":
            place.entries["random"] = np.random  # NumPy imports it when it is first asked for
        for name in sorted(new & place.entries.keys()):
            source = f"{guard.source}.{name}" if guard.source else name
            value = place.entries[name]
            if _is_our_module(place) and not isinstance(value, types.ModuleType):
                entry = Guard(source, value)
            else:
                entry = self._guard(value, source, place.depth + 1)
            if is_our_class(place.value):
                guard.attributes.append((name, entry))  # a plain function, and quicker to get so
            else:
                guard.names.append(name)
                guard.entries.append(entry)

    # What was written

    def changes(self) -> Iterator[Change]:
        for place in list(self.places.values()):
            yield from place.changes(with_new_names=self._reflects)

    def undo(self) -> None:
        """Put back what the traced code wrote. What it cannot have written is another thread's."""
        self.undone = list(self.changes())
        for place, how, name, _ in self.undone:
            if how != "entry" or name in self.assigned or self._reflects:
                place.restore(how, name)

    def line_that_changes(self, source: str) -> Origin | None:
        """The user's first line that assigns to the last name in `source`, or else mentions it."""
        name = re.findall(r"\w+", re.sub(r"\[.*", "", source) or "_")[-1]
        steps = [
            (not step.opname.startswith("STORE"), code.co_filename, line)
            for code, (_, library, _) in self.ran.items()
            if not library
            for step in dis.get_instructions(code)
            if step.argval == name
            for start, end, line in code.co_lines()
            if start <= step.offset < end and line
        ]
        users = [(1, c.co_filename, c.co_firstlineno) for c in self.ran if not self.ran[c][1]]
        return Origin(*min(steps or users)[1:], ()) if users else None


def _is_empty(guard: Any) -> bool:
    """Is it that of a class or a module in which nothing was looked up?"""
    return (
        type(guard) is LikeObject and guard.slot < 0 and not (guard.has_entries or guard.attributes)
    )


def _is_our_module(place: Place) -> bool:
    name = place.entries.get("__name__", "") if place.guard.is_namespace else ""
    return str(name).partition(".")[0] == OURS


def _module_of(value: Any) -> str:
    named = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
    named = named or type(value).__name__ == "cython_function_or_method"
    return str((value if named else type(value)).__module__ or "")
