"""What the lessons use: exercises that check themselves, and figures.

`check("arrays.standardise", my_function)` judges an attempt, and `predict` takes a guess.
Instructors write their own with `exercise`, `call`, `compare`, `Mistake` and `Prediction`.
"""

from ._check import Result, check, exercises
from ._exercise import Mistake, Prediction, call, compare, exercise
from ._figure import Figure
from ._pictures import pictures
from ._plot import plot
from ._predict import predict

__all__ = [
    "Figure",
    "Mistake",
    "Prediction",
    "Result",
    "call",
    "check",
    "compare",
    "exercise",
    "exercises",
    "pictures",
    "plot",
    "predict",
]
