"""A guard is one thing that must still hold for a trace to be replayed.

Guards form a tree, as what they describe does: the guard of a block has one for each attribute that
was read. Arrays and other objects need only be *like* the traced ones. Checking collects them into
`found`, which is where a replay gets its inputs.
"""

from __future__ import annotations

from typing import Any

from ..tensor import Wrapper

#: Stands for an attribute, a variable or a cell that has no value.
MISSING: Any = type("Missing", (), {"__repr__": lambda self: "not set"})()
_NOTHING = object()  # no value is this
#: The guard that does not hold, and the value that it met.
Failure = tuple["Guard", Any]


class Guard:
    """The value is `expected` itself. Functions, classes and parameters' tensors get this one."""

    def __init__(self, source: str, expected: Any) -> None:
        self.source, self.expected = source, expected  # `source` is such as "self.config.scale"

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        return None if value is self.expected else (self, value)


class Equal(Guard):
    """A number, a string or the like."""

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        return None if is_equal(value, self.expected) else (self, value)


class Like(Guard):
    """An object of the same class. Where the trace met one object twice, so must this call."""

    def __init__(self, source: str, kind: type, slot: int) -> None:
        super().__init__(source, _NOTHING)
        self.kind: Any = kind
        self.slot = slot  # its place in `found`, or -1


class LikeArray(Like):
    """One of our arrays, with any values: it is an input of the graph."""

    def __init__(self, source: str, array: Wrapper, slot: int) -> None:
        super().__init__(source, type(array), slot)
        self.spec, self.device = array._tensor.spec, array._tensor.device
        self.pinned: Any = None  # the very tensor, if the graph cannot tell it from another's
        self.may_be_symbolic = False

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        if not _is_new(self.slot, value, found):
            return None if found[self.slot] is value else (self, value)
        stands_in = self.may_be_symbolic and isinstance(value, Wrapper)
        if (value._kind_with_values() if stands_in else type(value)) is not self.kind:
            return self, value
        array = value
        tensor = array._tensor
        fits = tensor.spec is self.spec or tensor.spec == self.spec
        if not fits or tensor.device is not self.device:
            return self, value
        if self.may_be_symbolic or (self.pinned is None and tensor.data is not None):
            return None
        return None if tensor is self.pinned else (self, value)


class LikeNumpyArray(Like):
    """A NumPy array, with the very same numbers: they may be constants of the graph."""

    def __init__(self, source: str, array: Any, slot: int) -> None:
        super().__init__(source, type(array), slot)
        self.contents = array.shape, array.dtype, array.tobytes()

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        if not _is_new(self.slot, value, found):
            return None if found[self.slot] is value else (self, value)
        same = type(value) is self.kind and (value.shape, value.dtype) == self.contents[:2]
        return None if same and value.tobytes() == self.contents[2] else (self, value)


class LikeContainer(Like):
    """A list, a tuple or a dict: a guard for each item."""

    def __init__(self, source: str, kind: type, slot: int) -> None:
        super().__init__(source, kind, slot)
        self.keys: list[Any] | None = None  # of a dict
        self.items: list[Guard] = []

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        if not _is_new(self.slot, value, found):
            return None if found[self.slot] is value else (self, value)
        if type(value) is not self.kind or len(value) != len(self.items):
            return self, value
        if not self.items:
            return None
        position = 0
        if self.keys is None:
            for item in value:
                guard, position = self.items[position], position + 1
                if item is not guard.expected and (failure := guard.failure(item, found)):
                    return failure
            return None
        mapping = value if type(value) is dict else dict(value.items())
        for key, item in mapping.items():
            if key is not self.keys[position] and not is_equal(key, self.keys[position]):
                return self, value
            guard, position = self.items[position], position + 1
            if item is not guard.expected and (failure := guard.failure(item, found)):
                return failure
        return None


class LikeObject(Like):
    """Anything with attributes: a block, a function, a class, a module's variables."""

    def __init__(self, source: str, kind: type, slot: int) -> None:
        super().__init__(source, kind, slot)
        self.pinned: Any = None  # the very object, if it was used as a key
        self.has_entries = False
        self.is_namespace = False  # the entries are in the object itself, not in its `__dict__`
        self.names: list[str] = []  # of the entries that are guarded
        self.entries: list[Guard] = []
        self.absent: list[str] = []  # names that were mentioned, and that it must go on lacking
        self.count = -1  # of all its entries, if the code did not spell their names out
        self.attributes: list[tuple[str, Guard]] = []  # those that are in no `__dict__`
        self.contents: LikeContainer | None = None  # if it is a container too
        self.members: Any = None  # if it is a set

    def failure(self, value: Any, found: list[Any]) -> Failure | None:
        if not _is_new(self.slot, value, found):
            return None if found[self.slot] is value else (self, value)
        if type(value) is not self.kind or (self.pinned is not None and value is not self.pinned):
            return self, value
        if self.has_entries:
            entries = value if self.is_namespace else value.__dict__
            if failure := self._entries(entries if type(entries) is dict else dict(entries), found):
                return failure
        for name, guard in self.attributes:
            entry = attribute(value, name)
            if entry is not guard.expected and (failure := guard.failure(entry, found)):
                return failure
        if self.members is not None and value != self.members:
            return self, value
        return None if self.contents is None else self.contents.failure(value, found)

    def _entries(self, entries: dict[str, Any], found: list[Any]) -> Failure | None:
        missing = MISSING
        for position in range(len(self.names)):
            entry, guard = entries.get(self.names[position], missing), self.entries[position]
            if entry is not guard.expected and (failure := guard.failure(entry, found)):
                return failure
        for name in self.absent:
            if name in entries:
                return Guard(f"{self.source}.{name}".lstrip("."), missing), entries[name]
        return (self, entries) if 0 <= self.count != len(entries) else None


def _is_new(slot: int, value: Any, found: list[Any]) -> bool:
    """Note what a guard found. False if this check has come by that guard before."""
    if slot < 0:
        return True
    if found[slot] is not None:
        return False
    found[slot] = value
    return True


def is_equal(value: Any, expected: Any) -> bool:
    """As `==`, except that 1 is not 1.0, 0.0 is not -0.0, and NaN is NaN."""
    if type(value) is not type(expected) or isinstance(value, Wrapper):
        return False
    return bool(value == expected) if value and value == value else repr(value) == repr(expected)


def attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # the latter is an empty cell
        return MISSING


class Guards:
    """All the guards of one trace."""

    def __init__(self) -> None:
        self.arguments: list[tuple[int, Guard]] = []  # by position; arrays come first
        self.keywords: list[tuple[str, Guard]] = []
        self.others: list[tuple[Any, Guard]] = []  # of variables and classes: not the caller's
        self.slots: list[Like] = []
        self._apart: list[int] = []  # the addresses of objects that were found to be distinct

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The list of what was found, or else a `Failure`."""
        found: list[Any] = [None] * len(self.slots)
        return self.first_failure(args, kwargs, found) or self._repeated(found) or found

    def first_failure(self, args: Any, kwargs: Any, found: list[Any]) -> Failure | None:
        if len(args) != len(self.arguments) or len(kwargs) != len(self.keywords):
            return _ARGUMENTS, len(args) + len(kwargs)
        for position, guard in self.arguments:
            if failure := guard.failure(args[position], found):
                return failure
        for name, guard in self.keywords:
            if failure := guard.failure(kwargs.get(name, MISSING), found):
                return failure
        for value, guard in self.others:
            if failure := guard.failure(value, found):
                return failure
        return None

    def _repeated(self, found: list[Any]) -> Failure | None:
        """What were two objects must not be one now: the code may have asked `query is key`."""
        if len(self._apart) != len(found):
            self._apart = [0] * len(found)
        news = 0
        for slot in range(len(found)):
            address = self._apart[slot]
            if id(found[slot]) != address:
                news += 1
                if news > 8 and len({id(value) for value in found}) == len(found):
                    self._apart = [id(value) for value in found]
                    return None
                for other in range(len(found)):
                    if found[other] is found[slot] and other != slot:
                        return self.slots[max(slot, other)], found[slot]
        return None


_ARGUMENTS = Guard("the number of arguments", MISSING)
