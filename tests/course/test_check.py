import sys
import types

import numpy as np
import pytest

from tinyhybrid.course import Mistake, check, compare, exercise, exercises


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


def test_an_attempt_that_exits_has_failed():
    assert "raised SystemExit" in check("arrays.standardise", lambda x: sys.exit()).message


@pytest.fixture
def own(monkeypatch):
    """An instructor's module, which has the name of one of the course's."""
    monkeypatch.setitem(sys.modules, "arrays", module := types.ModuleType("arrays"))
    return module


def test_an_instructors_module_hides_none_of_the_course(own):
    own.three = exercise(lambda answer: compare(answer, 3, "the answer"))
    assert check("arrays.three", 3) and not check("arrays.three", 4)
    assert check("arrays.standardise", ...).status == "not tried"
    assert "arrays.three" not in exercises()
    with pytest.raises(ValueError, match="run `import week9` first"):
        check("week9.three", 3)


def test_a_check_that_returns_false_passes_nobody(own):
    own.three, own.odd = exercise(lambda x: x == 3), exercise(lambda x: x % 2)
    statuses = [check("arrays.three", x).status for x in (3, 4, np.int64(3), np.int64(4))]
    assert statuses == ["passed", "failed"] * 2
    with pytest.raises(TypeError, match="is at fault, not the attempt"):
        check("arrays.odd", 2)


def test_an_instructors_line_is_not_called_the_students(own):
    own.shaped = exercise(lambda answer: answer.shape == (2,))
    assert check("arrays.shaped", [1, 2]).message.startswith("Checking your attempt raised Attr")
