"""Attempts at the exercises, which the files in `course/answers` list, a lesson to a file.

right("arrays.standardise", lambda x: ..., another, a_third)
wrong("arrays.standardise", "a phrase of the hint", lambda x: ...)
"""

import runpy
from collections import defaultdict
from pathlib import Path

RIGHT, WRONG = defaultdict(list), defaultdict(list)


class Made:
    """An attempt that is made afresh for its test, such as a network."""

    def __init__(self, make, *arguments, **keywords):
        self.make = lambda: make(*arguments, **keywords)


class Several:
    """The arguments of a check that takes more than one."""

    def __init__(self, *arguments):
        self.arguments = arguments


def right(name, *attempts):
    RIGHT[name] += attempts


def wrong(name, phrase, *attempts):
    """The hint for each of these must contain `phrase`, and be true of that very mistake."""
    WRONG[name] += [(phrase, attempt) for attempt in attempts]


def arguments_of(attempt):
    attempt = attempt.make() if isinstance(attempt, Made) else attempt
    return attempt.arguments if isinstance(attempt, Several) else (attempt,)


def load():
    for path in sorted(Path(__file__).parent.glob("course/answers/*.py")):
        runpy.run_path(str(path))
