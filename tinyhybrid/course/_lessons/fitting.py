"""Lesson 3: optimisers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import autograd, gluon
from ... import ndarray as nd
from .._exercise import call, compare, exercise, require


def _adam(corrected: bool = True, root: bool = True, power: int = 2, sign: int = 1) -> Callable:
    """Adam, or with other arguments a faulty one."""

    def step(theta: Any, g: Any, m: Any, v: Any, t: int, rate: float) -> Any:
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**power
        m_hat, v_hat = (m / (1 - 0.9**t), v / (1 - 0.999**t)) if corrected else (m, v)
        return theta - sign * rate * m_hat / ((v_hat.sqrt() if root else v_hat) + 1e-8), m, v

    return step


@exercise
def adam(function: Any) -> str:
    parameter = gluon.Parameter("theta", shape=(4,), init="ones")
    parameter.initialize()
    trainer = gluon.Trainer([parameter], "adam", {"learning_rate": 0.1})
    m, v = nd.zeros(4), nd.zeros(4)
    for t in range(1, 6):
        theta, g = parameter.data().copy(), 10 * nd.sin(nd.arange(1, 5) * t)
        # Copies, since an attempt may work in place.
        result = call(function, theta.copy(), g.copy(), m.copy(), v.copy(), t, 0.1)
        require(
            isinstance(result, tuple | list) and len(result) == 3,
            "Return three arrays: the new theta, m and v.",
        )
        faults = {
            "m and v start too small: correct them before the update.": _adam(corrected=False),
            "Divide by the square root of the corrected v.": _adam(root=False),
        }
        hints = {words: f(theta, g, m, v, t, 0.1)[0] - theta for words, f in faults.items()}
        _, m, v = _adam()(theta, g, m, v, t, 0.1)
        compare(result[1], m, f"the new m at step {t}")
        compare(result[2], v, f"the new v at step {t}")
        with autograd.record():
            loss = parameter.data() * g  # whose gradient is g
        loss.backward()
        trainer.step(1)
        change = parameter.data() - theta
        compare(result[0] - theta, change, f"the change of theta at step {t}", hints)
    return "Five steps match those of `gluon.Trainer`."
