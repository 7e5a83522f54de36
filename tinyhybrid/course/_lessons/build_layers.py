"""Lesson 18: layers and optimisers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy

from ... import autograd, gluon, initializer, optimizer
from ... import numpy as np
from .._exercise import (
    Mistake,
    NotTried,
    Prediction,
    call,
    close,
    compare,
    exercise,
    numbers,
    require,
    tried,
)

second_shape = Prediction(
    (5, 3),
    "`infer_shape` runs only while a size is unknown, so `gain` still has 3 numbers. A column of "
    "shape (5, 1) then broadcasts against them, and nothing complains.",
)
early_prediction = Prediction(
    1.74,
    "Each batch closes a tenth of the gap between the running mean and 5, so 5 · 0.9¹⁰ is left. "
    "A network that has seen few batches can do well in training, and badly in prediction.",
    within=0.15,
)
forgotten_rescale = Prediction(
    -5.4,
    "`grad` is the sum over the batch, 32 · 2, so the step is 6.4 and not 0.2. Such an optimiser "
    "may seem to work, until someone changes the batch size.",
    within=0.05,
)

_ROWS = numpy.array([[1, -2, 0.5], [3, 0, -1], [-1, 4, 2], [0.5, 1, 1], [2, -3, -4]], "float32")


def _require_class(given: Any, base: type, name: str) -> None:
    require(not isinstance(given, base), "Hand in the class itself, with no brackets after it.")
    require(
        isinstance(given, type) and issubclass(given, base),
        f"Hand in a class that derives from `{name}`.",
    )


def _parameters(layer: Any, *names: str) -> list[gluon.Parameter]:
    for name in names:
        require(hasattr(layer, name), f"The layer needs an attribute `{name}`.")
        require(
            isinstance(tried(getattr(layer, name)), gluon.Parameter),
            f"`{name}` must be a `gluon.Parameter`, or no `Trainer` will ever find it.",
        )
    return [getattr(layer, name) for name in names]


@exercise
def linear(layer_class: Any) -> str:
    _require_class(layer_class, gluon.HybridBlock, "gluon.HybridBlock")
    for units, features in (3, 3), (4, 2):  # with a square, a missing transpose has a value
        layer, x = layer_class(units), _ROWS[:, :features]
        weight, bias = _parameters(layer, "weight", "bias")
        require(
            weight._allow_deferred_init or weight._shape_is_known,
            "`weight` must wait for its shape. Give it `allow_deferred_init=True`.",
        )
        layer.initialize(initializer.Constant(0.5))
        try:
            call(layer, np.array(x))
        finally:  # a wrong shape is the cause of whatever `forward` raised
            for name, shape in {"weight": (units, features), "bias": (units,)}.items():
                own = getattr(layer, name)
                require(
                    own.shape == shape or not own._shape_is_known,
                    f"With {units} units and an input of shape {x.shape}, `{name}` has shape "
                    f"{own.shape}, but should have shape {shape}.",
                )
        first = numbers(weight.data())
        require(
            first.std() > 0 or close(first, 0 * first + 0.5),
            "All the weights start out equal, so all the units would learn the same. "
            "Give `weight` no `init`, and it uses the network's.",
        )
        require(not numbers(bias.data()).any(), '`bias` should start at zero: `init="zeros"`.')
        w, b = _ROWS[-units:, :features] + 1, numpy.arange(1, units + 1, dtype="float32")
        weight.set_data(w)
        bias.set_data(b)
        with autograd.record():
            y = call(layer, np.array(x))
        hints = {"The output lacks the bias.": x @ w.T}
        if units == features:
            hints["Each row of `weight` belongs to one unit, so transpose it."] = x @ w + b
        compare(y, x @ w.T + b, "the output", hints)
        require(_reaches(y), "No gradient can flow back from the output. Compute it with `np`.")
        for name, expected in {"weight": x.sum(0) + 0 * w, "bias": len(x) + 0 * b}.items():
            own = getattr(layer, name)
            require(
                own.grad_req != "null" and close(own.grad(), expected),
                f"The output is right, but its gradient does not reach `{name}`.",
            )
    return "It finds its own shapes, and learns as `nn.Dense` does."


def _reaches(y: Any, seed: Any = None) -> bool:
    """Go backward from `y`, if it is on the tape."""
    is_recorded = hasattr(y, "_tensor") and y._tensor.on_tape
    if is_recorded:
        y.backward(seed)
    return is_recorded


_KEEP, _EPSILON = 0.7, 0.5
_GAMMA, _BETA = numpy.array([2, -1, 0.5]), numpy.array([1, 3, -2])


def _normalised(x: Any, mean: Any, var: Any, epsilon: float = _EPSILON) -> Any:
    return _GAMMA * (x - mean) / numpy.sqrt(var + epsilon) + _BETA


def _check_output(y: Any, x: Any, mean: Any, var: Any, mode: str, hints: dict[str, Any]) -> None:
    centred, expected = _GAMMA * (x - mean), _normalised(x, mean, var)
    hints |= {
        "`epsilon` belongs under the square root.": centred / (var**0.5 + _EPSILON) + _BETA,
        "`self.epsilon` has no effect on your output.": _normalised(x, mean, var, 0),
        "You divide by the variance. Take its square root.": centred / (var + _EPSILON) + _BETA,
        "You use the standard deviation as the variance.": _normalised(x, mean, var**0.5),
        "The output lacks `gamma` and `beta`.": (expected - _BETA) / _GAMMA,
        "The output lacks `beta`.": expected - _BETA,
        "The output lacks `gamma`.": (expected - _BETA) / _GAMMA + _BETA,
    }
    compare(y, expected, f"the output in {mode}", hints)


def _check_running(name: str, got: Any, old: Any, new: Any) -> None:
    def blend(keep: float, value: Any = new) -> Any:
        return keep * old + (1 - keep) * value

    hints = {
        f"`{name}` did not change in training. Write into its array, with `[:] =`.": old,
        f"`{name}` holds only the latest batch. Keep a share of its old value.": new,
        f"`{name}` has the shares exchanged: `momentum` is what it keeps.": blend(1 - _KEEP),
        f"`{name}` keeps 0.9 of its old value, whatever `self.momentum` is.": blend(0.9),
    }
    if name == "running_var":
        hints["`running_var` averages the standard deviation."] = blend(_KEEP, new**0.5)
        hints["`running_var` has `epsilon` added to it."] = blend(_KEEP, new + _EPSILON)
    compare(got, blend(_KEEP), f"After a training call, `{name}`", hints)


@exercise
def batch_norm(layer_class: Any) -> str:
    _require_class(layer_class, gluon.HybridBlock, "gluon.HybridBlock")
    layer = layer_class(momentum=_KEEP, epsilon=_EPSILON)
    parameters = _parameters(layer, "gamma", "beta", "running_mean", "running_var")
    layer.initialize()
    call(layer, np.array(_ROWS))
    mean, var = numpy.array([0.5, -1, 2]), numpy.array([3, 0.25, 2])
    x, seed = np.array(_ROWS), _ROWS[::-1] ** 2
    x.attach_grad()

    def run(scope: Any) -> tuple[Any, ...]:
        """The output, and the running statistics afterwards."""
        for each, value in zip(parameters, (_GAMMA, _BETA, mean, var), strict=True):
            each.set_data(value)
        with scope:
            y = call(layer, x)
        return y, numbers(layer.running_mean.data()), numbers(layer.running_var.data())

    batch = _ROWS.mean(0), _ROWS.var(0)
    y, *running = run(autograd.record())
    hints = {
        "In training you use the running statistics. Use the batch's own.": _normalised(
            _ROWS, mean, var
        ),
        "Your statistics are of the whole batch. Each feature needs its own: `axis=0`.": (
            _normalised(_ROWS, _ROWS.mean(), _ROWS.var())
        ),
        "Your variance divides by n - 1. Here it is the plain mean of the squares.": _normalised(
            _ROWS, batch[0], _ROWS.var(0, ddof=1)
        ),
    }
    _check_output(y, _ROWS, *batch, "training", hints)
    _check_running("running_mean", running[0], mean, batch[0])
    _check_running("running_var", running[1], var, batch[1])

    spread = numpy.sqrt(batch[1] + _EPSILON)
    unit, dy = (_ROWS - batch[0]) / spread, seed * _GAMMA
    expected = (dy - dy.mean(0) - unit * (dy * unit).mean(0)) / spread
    require(
        _reaches(y, np.array(seed)) and close(x.grad, expected, atol=1e-4),
        "The output is right, but its gradient is not. The batch's mean and variance depend on "
        "`x`, so compute them on the tape: outside `pause`, and without `detach` or NumPy.",
    )

    predicted, *after = run(autograd.predict_mode())
    hints = {"In prediction you use the batch's statistics. Use the running ones.": numbers(y)}
    _check_output(predicted, _ROWS, mean, var, "prediction", hints)
    require(close(after, [mean, var]), "Predicting must leave the running statistics alone.")
    require(
        close(run(autograd.train_mode())[0], y)
        and close(run(autograd.record(train_mode=False))[0], predicted),
        "Your layer follows recording, and not the mode. Ask `autograd.is_training()`.",
    )
    return "Both modes, the running statistics and the gradient are right."


_BATCH, _RATES = 4, (0.2, 0.2, 0.2, 0.05)
_START = numpy.array([[1, -2, 3], [0.5, 4, -1]])  # two parameters
_GRADIENTS = numpy.array([_ROWS[step : step + 2] * 2 for step in range(4)], float)  # batch sums
Step = Callable[..., Any]


def _trained(optimiser: Any) -> numpy.ndarray:
    """The two parameters after each step of a real `Trainer`."""
    if optimiser.create_state(0, np.zeros(3)) is ...:
        raise NotTried
    parameters = [gluon.Parameter(name, shape=(3,), init="zeros") for name in ("first", "second")]
    for each, start in zip(parameters, _START, strict=True):
        each.initialize()
        each.set_data(start)
        vars(each)["_kind"] = np.ndarray  # as after a call with `np` arrays
    trainer, path = gluon.Trainer(parameters, optimiser), []
    for rate, gradients in zip(_RATES, _GRADIENTS, strict=True):
        with autograd.record():
            loss = np.stack([each.data() for each in parameters]) * np.array(gradients, "float32")
        loss.backward()
        trainer.set_learning_rate(rate)
        trainer.step(_BATCH)
        path.append([numbers(each.data()) for each in parameters])
    return numpy.array(path)


def _simulated(
    step: Step,
    rescale: bool = True,
    remembers: bool = True,
    shares: bool = False,
    steers: bool = True,
    **quirks: Any,
) -> numpy.ndarray:
    """The same for `step(weight, gradient, state, rate, t, **quirks)`, or with a slip."""
    weights, path = _START.copy(), []
    states: list[dict[str, Any]] = [{}] * 2 if shares else [{}, {}]
    for t, gradients in enumerate(_GRADIENTS / (_BATCH if rescale else 1), 1):
        for i, state in enumerate(states if remembers else [{}, {}]):
            rate = _RATES[t - 1 if steers else 0]
            weights[i] = step(weights[i], gradients[i], state, rate, t, **quirks)
        path.append(weights.copy())
    return numpy.array(path)


_SLIPS: dict[str, dict[str, Any]] = {
    "You use `grad` as it comes. Multiply it by `self.rescale_grad`.": {"rescale": False},
    "Nothing is remembered between steps. Change the state in place, with `[:] =`.": {
        "remembers": False
    },
    "All parameters share one state. Keep it in `state`, and not in `self`.": {"shares": True},
    "You miss a change of the rate. Read `self.learning_rate` at each step.": {"steers": False},
}


def _judge(path: Any, step: Step, settings: str, slips: Mapping[str, Mapping[str, Any]]) -> None:
    expected = _simulated(step)
    if close(path, expected):
        return
    require(
        (path != _START).any(),
        "The weights never change. Write into the array itself, with `weight[:] =`.",
    )
    for sentence, quirks in {**_SLIPS, **slips}.items():
        require(not close(path, _simulated(step, **quirks)), sentence)
    t, *place = numpy.argwhere(~numpy.isclose(path, expected, 1e-4, 1e-5))[0]
    gradients = ", ".join(f"{each[tuple(place)] / _BATCH:g}" for each in _GRADIENTS[: t + 1])
    raise Mistake(
        f"A weight starts at {_START[tuple(place)]:g}. After step {t + 1}, with the rescaled "
        f"gradient{'s' * bool(t)} {gradients}, it should be {expected[t][tuple(place)]:.4g}, but "
        f"yours is {path[t][tuple(place)]:.4g}. That step has a rate of {_RATES[t]}, {settings}."
    )


def _heavy_ball(
    w: Any, g: Any, state: Any, rate: float, t: int, keep: float = 0.6, form: str = ""
) -> Any:
    old = state.get("v", 0)
    share = {"damped": 1 - keep, "rate inside": rate}.get(form, 1)
    state["v"] = keep * old + share * g
    return w - {"late": rate * old, "rate inside": state["v"]}.get(form, rate * state["v"])


@exercise
def momentum(optimiser_class: Any) -> str:
    _require_class(optimiser_class, optimizer.Optimizer, "mx.optimizer.Optimizer")
    path = _trained(optimiser_class(momentum=0.6, learning_rate=_RATES[0]))
    slips: dict[str, dict[str, Any]] = {
        "Your velocity keeps 0.9 of itself, whatever `self.momentum` is.": {"keep": 0.9},
        "You multiply the gradient by `1 - momentum`. Add all of it.": {"form": "damped"},
        "The weight moves by the old velocity. Update the velocity first.": {"form": "late"},
    }
    if not close(path, _simulated(_heavy_ball, form="rate inside")):  # the built-in SGD's form
        _judge(path, _heavy_ball, "and a momentum of 0.6", slips)
    return "Four steps of two parameters are right."


def _adam_w(
    w: Any,
    g: Any,
    state: Any,
    rate: float,
    t: int,
    decay: str = "",
    count: str = "",
    epsilon: str = "",
    betas: tuple[float, float] = (0.8, 0.9),
) -> Any:
    (beta1, beta2), wd, tiny = betas, 0.3, 0.1
    g = g + wd * w if decay == "in the gradient" else g
    state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * g
    state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g * g
    t = {"none": numpy.inf, "stuck": 1}.get(count, t)  # type: ignore[assignment]
    m, v = state["m"] / (1 - beta1**t), state["v"] / (1 - beta2**t)
    below = {"inside": (v + tiny) ** 0.5, "none": v**0.5 + 1e-8}.get(epsilon, v**0.5 + tiny)
    moved = w - rate * m / below
    shrinks = {"": rate * wd * w, "no rate": wd * w, "afterwards": rate * wd * moved}
    return moved - shrinks.get(decay, 0)


@exercise
def adam_w(optimiser_class: Any) -> str:
    _require_class(optimiser_class, optimizer.Optimizer, "mx.optimizer.Optimizer")
    make = partial(optimiser_class, beta1=0.8, beta2=0.9, epsilon=0.1, wd=0.3)
    slips: dict[str, dict[str, Any]] = {
        "The decay goes through the gradient, as in plain Adam. Keep it out of both means.": {
            "decay": "in the gradient"
        },
        "The weights do not decay. Use `self.wd`.": {"decay": "none"},
        "The decay must be multiplied by the learning rate too.": {"decay": "no rate"},
        "You decay the weight after it has moved. Use its old value.": {"decay": "afterwards"},
        "The means start at zero, and you do not correct for that.": {"count": "none"},
        "You correct the means as if every step were the first.": {"count": "stuck"},
        "`epsilon` belongs outside the square root.": {"epsilon": "inside"},
        "`self.epsilon` has no effect on your step.": {"epsilon": "none"},
        "You use 0.9 and 0.999, whatever `self.beta1` and `self.beta2` are.": {
            "betas": (0.9, 0.999)
        },
    }
    path = _trained(make(learning_rate=_RATES[0]))
    require(
        not close(path[0, 0], _simulated(_adam_w)[0, 0])
        or close(path[0, 1], _simulated(_adam_w)[0, 1]),
        "The first parameter's first step is right, and the second's is not. `update` is called "
        "once for each parameter, so keep no means and no count of steps in `self`.",
    )
    _judge(path, _adam_w, "betas of 0.8 and 0.9, an epsilon of 0.1 and a decay of 0.3", slips)
    return "Four steps of two parameters are right."
