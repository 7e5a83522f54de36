"""Seeing which Python code runs during a trace, and stopping it short of what cannot be undone.

Python tells a profiler of each function as it starts. That is all that this needs.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import Any

from ..errors import TraceError
from ..origin import Origin, current_origin
from ..state import state
from ..tensor import Tensor
from .names import library_of, names_in
from .places import OURS
from .survey import Survey, Untraceable

#: The libraries whose results follow from their arguments. Calling any other is an effect.
_PURE = """
    _abc _bisect _collections _collections_abc _contextvars _functools _heapq _json _operator _sre
    _struct _typing abc bisect builtins cmath collections contextlib copy copyreg dataclasses enum
    fractions functools heapq inspect itertools json keyword math numbers numpy operator re reprlib
    sre_compile sre_parse statistics string sys textwrap tinyhybrid types typing weakref
""".split()  # noqa: SIM905
#: These are effects even when we, or a pure library, call them on the user's behalf.
_EFFECTS = {"_io", "io", "_random", "random", "time", "posix", "nt", "_socket"}
_BUILT_IN_EFFECTS = {"print", "input", "breakpoint", "globals"}
_USER, _FOR_USER, _OURS, _FOR_US, _IMPORTING = range(5)  # whose code a frame runs, and for whom


class Watch:
    def __init__(self, survey: Survey) -> None:
        self.surveys, self.strict, self._stop = [survey], survey.strict, survey.stop
        self.on_shape: Callable[..., Any] | None = None  # sees, and may replace, a shape
        self.constants: set[Tensor] = set()  # tensors that the traced code made from numbers
        self.errors: list[TraceError] = []
        self._roles: dict[FrameType | None, int] = {}
        self._outer: Any = None

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer, self._outer = state.watch, sys.getprofile()
        collects = gc.isenabled()
        try:
            try:
                gc.disable()  # or any object's `__del__` might seem to be part of the function
                state.watch = self
                sys.setprofile(self._see)
                return function(*args, **kwargs)
            finally:
                self._end(outer, collects)
        finally:
            self._end(outer, collects)  # once more, in case Ctrl-C cut that short

    def _end(self, outer: Watch | None, collects: bool) -> None:
        self._set_outer_profiler()
        state.watch = outer
        self._roles.clear()
        if collects:
            gc.enable()

    def unwatched(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call code of ours that reads nothing but `args`, at full speed."""
        try:
            self._set_outer_profiler()
            state.watch = None
            return function(*args)
        except TraceError as error:
            self.errors.append(error)
            raise
        finally:
            state.watch = self
            sys.setprofile(self._see)

    @contextmanager
    def without_writes(self, function: Any, what: str) -> Iterator[None]:
        survey = Survey((function,), {}, self.strict)
        self.unwatched(self._catch_up, survey, what)
        self.surveys.append(survey)
        try:
            yield
        finally:
            self.surveys.remove(survey)
        for place, _, name, _ in self.unwatched(lambda: list(survey.changes())):
            changed = ".".join(filter(None, [place.guard.source, name != "cell_contents" and name]))
            self._stop(f"{what} changes {changed}")

    def _catch_up(self, survey: Survey, what: str) -> None:
        survey.start((what,))
        for code, facts in self.surveys[0].ran.items():
            survey.enter(code, *facts)

    def _set_outer_profiler(self) -> None:
        if self._outer is None or callable(self._outer):
            sys.setprofile(self._outer)
        else:
            self._outer.enable()  # cProfile's

    def _see(self, frame: FrameType, event: str, arg: Any) -> None:
        if callable(self._outer):
            self._outer(frame, event, arg)
        try:
            if event == "call":
                self._roles[frame] = self._enter(frame, self._roles.get(frame.f_back, _OURS))
            elif event == "return":
                self._roles.pop(frame, None)
            elif event == "c_call" and (role := self._roles.get(frame, _FOR_US)) < _FOR_US:
                self._check_built_in(arg, role)
        except Untraceable as stop:
            stop.origin = _users_line(frame, self._roles)
            raise

    def _enter(self, frame: FrameType, caller: int) -> int:
        code = frame.f_code
        library = library_of(code.co_filename)
        if caller == _IMPORTING or library in ("importlib", "zipimport"):
            return _IMPORTING
        if library not in ("", OURS):
            is_effect = library in _EFFECTS or (library not in _PURE and caller < _OURS)
            if is_effect and caller != _FOR_US:
                reason = f"it calls {library}.{code.co_name}, which a graph cannot do"
                self._stop(reason, is_chance=library == "random")
            if caller >= _OURS:
                return _FOR_US
        elif not library and caller == _FOR_US and code.co_filename.startswith("<"):
            module = frame.f_globals.get("__name__", "")  # such code is generated, for a dataclass
            if module.startswith((OURS, "namedtuple_")):
                return _FOR_US
        if library != "numpy":
            self._note(frame, library)
        return _USER if not library else _OURS if library == OURS else _FOR_USER

    def _note(self, frame: FrameType, library: str) -> None:
        code, variables = frame.f_code, frame.f_globals
        if variables.get("__name__", "").startswith((OURS + ".", "namedtuple_")):
            library = OURS  # such as the `__init__` of a dataclass of ours
        for survey in self.surveys:
            if code not in survey.ran or survey.ran[code][2] is not variables:
                names = names_in(code)
                if library == OURS and ("np", "random") in names.pairs:
                    self._stop(f"{code.co_name} draws NumPy's random numbers", is_chance=True)
                survey.enter(code, names, library, variables)
                has_cells = not library and set(code.co_freevars) - {"__class__"}
                if has_cells and not self.surveys[0].has_seen_the_cells_of(code):
                    self._stop(f"the variables of {code.co_name} cannot be seen")

    def _check_built_in(self, function: Any, role: int) -> None:
        module = (function.__module__ or type(function.__self__).__module__).partition(".")[0]
        if not function.__module__ and isinstance(
            function.__self__, (list, dict, set, tuple, str, type)
        ):
            return
        is_effect = module in _EFFECTS or (role == _USER and module not in _PURE)
        if (is_effect and function.__name__ != "fspath") or (
            role == _USER and module == "builtins" and function.__name__ in _BUILT_IN_EFFECTS
        ):
            self._stop(f"it calls {function.__name__}, which a graph cannot do")


def traced_once(function: Any, what: str) -> AbstractContextManager[None]:
    """Around the trace of a function that eager code calls again and again, or not at all."""
    return state.watch.without_writes(function, what) if state.watch else nullcontext()


def unwatched(function: Callable[..., Any], *args: Any) -> Any:
    return state.watch.unwatched(function, *args) if state.watch else function(*args)


def rehearse(
    function: Callable[..., Any],
    args: Any,
    kwargs: Any,
    survey: Survey | None = None,
    on_shape: Any = None,
) -> Any:
    """Call `function`, and then put back whatever Python state it wrote."""
    survey = survey or Survey(args, kwargs, strict=False)
    watch = Watch(survey)
    watch.on_shape = on_shape
    survey.start()
    survey.add_root(function, "the function")
    try:
        return watch.run(function, args, kwargs)
    finally:
        survey.undo()


def _users_line(frame: Any, roles: dict[Any, int]) -> Origin:
    """The user's innermost line. A function that has not begun is shown by its first line."""
    while frame in roles or frame.f_back in roles:
        if not library_of(frame.f_code.co_filename):
            return Origin(frame.f_code.co_filename, frame.f_lineno, ())
        frame = frame.f_back
    return current_origin()
