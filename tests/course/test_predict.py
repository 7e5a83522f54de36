import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.course import Prediction, _predict, predict


@pytest.fixture
def said(monkeypatch, capsys):
    def run(prediction, returned, guess):
        monkeypatch.setattr(_predict, "find", lambda name, kind: prediction)
        predict("a.b", lambda: print("RAN") or returned, guess=guess)
        return capsys.readouterr().out

    return run


NUMBER, SHAPE = Prediction(14, "WHY", within=0.5), Prediction((3, 4), "WHY")
TRUTH, CHOICE = Prediction(True, "WHY"), Prediction("up", "WHY", choices=("up", "down"))


@pytest.mark.parametrize(
    "prediction, guess",
    [(NUMBER, each) for each in (..., None, "14", (1, 2), True, [[1], 2])]
    + [(SHAPE, (..., 4)), (TRUTH, "yes"), (TRUTH, 2), (CHOICE, "left"), (CHOICE, 1)],
)
def test_nothing_is_run_or_told_before_a_guess(said, prediction, guess):
    text = said(prediction, prediction.answer, guess)
    assert text.startswith("○ Predict first") and "14" not in text
    assert "RAN" not in text and "WHY" not in text


@pytest.mark.parametrize(
    "prediction, returned, right, wrong, words",
    [
        (NUMBER, np.float32(14.25), 14, 13, "You said 13, and it is 14.25."),
        (SHAPE, (3, 4), [3, 4], 12, "You said (12,), and it is (3, 4)."),
        (TRUTH, np.True_, True, False, "You said False, and it is True."),
        (CHOICE, "up", " Up", "down", 'You said "down", and it is "up".'),
    ],
)
def test_a_guess_is_compared_with_the_experiment(said, prediction, returned, right, wrong, words):
    assert "RAN\n✓ Well predicted" in said(prediction, returned, right)
    assert f"{words} WHY" in said(prediction, returned, wrong)


def test_a_changed_experiment_is_not_explained_by_the_old_reason(said):
    text = said(NUMBER, mx.nd.array([20]), 20)
    assert "It is 20." in text and "has been changed" in text and "WHY" not in text


def test_wrong_calls():
    with pytest.raises(ValueError, match="There is no prediction 'tape"):
        predict("tape.x", print)
    with pytest.raises(TypeError, match="experiment, guess"):
        predict("tape.shared_offset", 3)
    with pytest.raises(TypeError, match="should return a number, not None"):
        predict("tape.shared_offset", lambda: None, guess=1)


@pytest.mark.parametrize("answer, choices", [("up", ()), ([1, 2], ()), ("left", ("up", "down"))])
def test_an_answer_that_nobody_could_guess_is_the_authors_fault(said, answer, choices):
    with pytest.raises(TypeError, match="is at fault"):
        said(Prediction(answer, "WHY", choices=choices), answer, ...)
