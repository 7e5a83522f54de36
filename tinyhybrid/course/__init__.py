"""The course's exercises check themselves: `check("arrays.standardise", my_function)`."""

from ._check import Result, check, exercises

__all__ = ["Result", "check", "exercises"]
