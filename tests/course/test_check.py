import numpy as np
import pytest

from tinyhybrid.course import check
from tinyhybrid.course._exercise import Mistake, compare


def test_an_empty_function_is_not_tried_yet():
    assert check("arrays.standardise", lambda x: ...).status == "not tried"


def test_an_error_in_an_attempt_is_reported_with_its_line():
    def broken(x):
        return x.men(axis=0)

    message = check("arrays.standardise", broken).message
    assert "`return x.men(axis=0)` raised AttributeError" in message


def test_a_wrong_call_of_check_says_the_right_one():
    with pytest.raises(ValueError, match=r"Did you mean 'arrays\.standardise'"):
        check("arrays.standardize", ...)
    with pytest.raises(TypeError, match=r"check\('arrays\.standardise', function\)"):
        check("arrays.standardise")


@pytest.mark.parametrize(
    ("got", "words"),
    [
        ([1, 2], r"shape \(2,\), but should have shape \(2, 2\)"),
        ([[1, 3], [2, 5]], "transposed"),
        ([[-1, -2], [-3, -5]], "wrong sign"),
        ([[2, 4], [6, 10]], "2 times"),
        ([[2, 3], [4, 6]], "off by 1 everywhere"),
        ([[1, 2], [3, np.nan]], "NaN"),
        ([[0, 0], [0, 0]], "is zero"),
        ([[1, 2], [7, 5]], r"7 at \[1, 0\], where it should be 3"),
        ("text", "Expected numbers"),
    ],
)
def test_a_difference_is_described(got, words):
    with pytest.raises(Mistake, match=words):
        compare(got, [[1, 2], [3, 5]], "the result")
