"""What the lessons use: exercises that check themselves, and figures.

`check("arrays.standardise", my_function)` judges an attempt, and `predict` takes a guess.
"""

from ._check import Result, check, exercises
from ._figure import Figure
from ._pictures import pictures
from ._plot import plot
from ._predict import predict

__all__ = ["Figure", "Result", "check", "exercises", "pictures", "plot", "predict"]
