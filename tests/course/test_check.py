import inspect

import numpy as np
import pytest

from tinyhybrid.course import check, exercises
from tinyhybrid.course._check import find
from tinyhybrid.course._exercise import Mistake, compare

WRONG = [(name, phrase) for name in exercises() for phrase in find(name).wrong]
SEEN = []


def attempt(name, make):
    made = make()
    return check(name, *(made if isinstance(made, tuple) else (made,)))


@pytest.mark.parametrize("name", exercises())
def test_the_solution_passes(name):
    result = attempt(name, find(name).solution)
    assert result.status == "passed", result.message
    assert find(name).wrong


@pytest.mark.parametrize(("name", "phrase"), WRONG)
def test_a_typical_mistake_fails_and_is_named(name, phrase):
    result = attempt(name, find(name).wrong[phrase])
    assert result.status == "failed"
    assert phrase in result.message


@pytest.mark.parametrize("blank", [..., None])
@pytest.mark.parametrize("name", exercises())
def test_a_blank_is_not_tried_yet(name, blank, capsys):
    count = len(inspect.signature(find(name).judge).parameters)
    assert not check(name, *[blank] * count)
    assert "Not tried yet" in capsys.readouterr().out


@pytest.mark.parametrize("name", exercises())
def test_nonsense_fails_without_raising(name):
    count = len(inspect.signature(find(name).judge).parameters)
    assert check(name, *["nonsense"] * count).status == "failed"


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


@pytest.mark.parametrize(
    ("effect", "reason"),
    [
        (lambda: print(end=""), "it calls print"),
        (lambda: np.random.rand(), "random numbers"),
        (lambda: SEEN.append(1), "it changes SEEN"),
    ],
)
def test_right_numbers_from_code_that_runs_eagerly_do_not_pass(effect, reason):
    solution = find("hybridize.no_branch").solution()
    result = check("hybridize.no_branch", lambda x: [effect(), solution(x)][1])
    assert result.status != "passed"
    assert "cannot be compiled" in result.message and reason in result.message
