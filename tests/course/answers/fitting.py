from functools import partial

import numpy
from attempts import right, wrong

from tinyhybrid import autograd, gluon, nd

right(
    "fitting.absolute_error",
    lambda p, y: abs(p - y.reshape(p.shape)).mean(),
    lambda p, y: nd.abs(p[:, 0] - y).sum().asscalar() / len(y),
    lambda p, y: numpy.abs(p.asnumpy().ravel() - y.asnumpy()).mean(),
    lambda p, y: gluon.loss.L1Loss()(p, y).mean(),
)
wrong("fitting.absolute_error", "every prediction with every", lambda p, y: abs(p - y).mean())
wrong("fitting.absolute_error", "squared", lambda p, y: ((p[:, 0] - y) ** 2).mean())
wrong("fitting.absolute_error", "the sum", lambda p, y: abs(p[:, 0] - y).sum())
wrong("fitting.absolute_error", "Positive and negative", lambda p, y: (p[:, 0] - y).mean())
wrong("fitting.absolute_error", "before the mean", lambda p, y: abs((p[:, 0] - y).mean()))
wrong("fitting.absolute_error", "one number, but has shape (3,)", lambda p, y: abs(p[:, 0] - y))


def by_hand(k, b, x, y, factor=2):
    errors = k * x + b - y
    return factor * (errors * x).mean(), factor * errors.mean()


def by_tape(k, b, x, y):
    both = nd.array([k, b])
    both.attach_grad()
    with autograd.record():
        loss = ((both[0] * x + both[1] - y) ** 2).mean()
    loss.backward()
    return both.grad


def by_moments(k, b, x, y):
    x, y = x.asnumpy(), y.asnumpy()
    return [2 * (k * x @ x + b * x.sum() - x @ y) / len(x), 2 * (k * x.mean() + b - y.mean())]


right("fitting.line_gradient", by_hand, by_tape, by_moments)
wrong("fitting.line_gradient", "half", partial(by_hand, factor=1))
wrong("fitting.line_gradient", "wrong sign", partial(by_hand, factor=-2))
wrong("fitting.line_gradient", "is a sum", lambda k, b, x, y: by_hand(k, b, x, y, 2 * len(x)))
wrong("fitting.line_gradient", "other parameter", lambda *given: by_hand(*given)[::-1])
wrong("fitting.line_gradient", "two numbers", lambda *given: by_hand(*given)[0])
wrong("fitting.line_gradient", "of k should be 16,", lambda k, b, x, y: by_hand(k, 0, x, y))


def adam(theta, g, m, v, t, rate, beta1=0.9, beta2=0.999, epsilon=1e-8):
    m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
    m_hat, v_hat = m / (1 - beta1**t), v / (1 - beta2**t)
    return theta - rate * m_hat / (nd.sqrt(v_hat) + epsilon), m, v


def in_place(theta, g, m, v, t, rate, beta1=0.9, beta2=0.999, epsilon=1e-8):
    m += (1 - beta1) * (g - m)
    v += (1 - beta2) * (g * g - v)
    theta -= rate / (1 - beta1**t) * m / ((v / (1 - beta2**t)) ** 0.5 + epsilon)
    return [theta, m, v]


def by_optimiser(theta, g, m, v, t, rate):
    from tinyhybrid.optimizer import Adam

    Adam(rate, begin_num_update=t - 1).update(0, theta, g, (m, v))
    return theta.asnumpy(), m.asnumpy(), v.asnumpy()


def moving_by(move):
    def step(theta, g, m, v, t, rate):
        _, m, v = adam(theta, g, m, v, t, rate)
        return theta - rate * move(m, v, m / (1 - 0.9**t), v / (1 - 0.999**t)), m, v

    return step


def corrected_state(theta, g, m, v, t, rate):
    theta, m, v = adam(theta, g, m, v, t, rate)
    return theta, m / (1 - 0.9**t), v / (1 - 0.999**t)


right("fitting.adam", adam, in_place, by_optimiser)
for phrase, move in [
    ("inside the square root", lambda m, v, m_hat, v_hat: m_hat / (v_hat + 1e-8).sqrt()),
    ("missing from the denominator", lambda m, v, m_hat, v_hat: m_hat / v_hat.sqrt() + 1e-8),
    ("missing from the denominator", lambda m, v, m_hat, v_hat: m_hat / v_hat.sqrt()),
    ("correct them", lambda m, v, m_hat, v_hat: m / (v.sqrt() + 1e-8)),
    ("m but not v", lambda m, v, m_hat, v_hat: m_hat / (v.sqrt() + 1e-8)),
    ("Divide by the square root", lambda m, v, m_hat, v_hat: m_hat / (v_hat + 1e-8)),
    ("wrong sign", lambda m, v, m_hat, v_hat: -m_hat / (v_hat.sqrt() + 1e-8)),
    ("g = [2e-08", lambda m, v, m_hat, v_hat: (m_hat + 1e-8) / v_hat.sqrt()),
]:
    wrong("fitting.adam", phrase, moving_by(move))
wrong("fitting.adam", "power t", lambda theta, g, m, v, t, rate: adam(theta, g, m, v, 1, rate))
wrong("fitting.adam", "before its correction", corrected_state)
wrong("fitting.adam", "changed places", lambda *given: adam(*given, beta1=0.1))
wrong("fitting.adam", "has not moved", lambda theta, *others: (theta, *adam(theta, *others)[1:]))
wrong("fitting.adam", "three arrays", lambda *given: adam(*given)[0])
wrong("fitting.adam", "default settings", lambda *a, beta1=0, beta2=0, epsilon=0: adam(*a))
