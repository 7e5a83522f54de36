"""A check judges the answer and not its spelling, and says what is wrong with a wrong one."""

import inspect

import pytest
from attempts import ON_A_GPU, RIGHT, WRONG, Compiled, arguments_of, load
from gpus import gpu  # noqa: F401

from tinyhybrid import extend
from tinyhybrid.course import check, exercises
from tinyhybrid.course._exercise import Exercise
from tinyhybrid.course._registry import find

load()
each_exercise = pytest.mark.parametrize("name", exercises())


def numbered(attempts):
    for name in attempts:
        for number, entry in enumerate(attempts[name]):
            compiled = isinstance(entry[1] if attempts is WRONG else entry, Compiled)
            yield pytest.param(name, number, marks=[pytest.mark.compiler] * compiled)


def argument_count(name):
    return len(inspect.signature(find(name, Exercise).judge).parameters)


@pytest.fixture(autouse=True)
def _nothing_stays_added():
    with extend.temporarily():
        yield


@pytest.fixture(autouse=True)
def _a_gpu_if_it_is_needed(request):
    if "name" in request.fixturenames and request.getfixturevalue("name") in ON_A_GPU:
        request.getfixturevalue("gpu")


@each_exercise
def test_it_is_tried_with_three_right_answers_and_five_wrong_ones(name):
    assert len(RIGHT[name]) >= 3 and len(WRONG[name]) >= 5
    assert len({phrase for phrase, _ in WRONG[name]}) >= 3


@pytest.mark.parametrize(("name", "number"), [*numbered(RIGHT)])
def test_a_right_answer_passes_and_passes_again(name, number):
    arguments = arguments_of(RIGHT[name][number])
    for _ in range(1 if number else 2):
        result = check(name, *arguments)
        assert result.status == "passed", result.message


@pytest.mark.parametrize(("name", "number"), [*numbered(WRONG)])
def test_a_mistake_fails_and_is_named(name, number):
    phrase, attempt = WRONG[name][number]
    result = check(name, *arguments_of(attempt))
    assert result.status == "failed" and phrase in result.message, result.message


@pytest.mark.parametrize("blank", [..., None])
@each_exercise
def test_a_blank_is_not_tried_yet(name, blank, capsys):
    assert not check(name, *[blank] * argument_count(name))
    assert "Not tried yet" in capsys.readouterr().out


@each_exercise
def test_nonsense_fails_without_raising(name):
    assert check(name, *["nonsense"] * argument_count(name)).status == "failed"
