from functools import partial

from attempts import right, wrong

from tinyhybrid import autograd, func, nd, np


def taped(f, at, kind=nd, backward=True):
    u = kind.array(at if hasattr(at, "shape") else [at])
    u.attach_grad()
    with autograd.record():
        value = f(u)
    if backward:
        value.backward()
    return u


def unrecorded(f, at):
    u = nd.array([at])
    u.attach_grad()
    f(u).backward()
    return u.grad


right(
    "tape.slope",
    lambda f, at: taped(f, at).grad.asscalar(),
    lambda f, at: taped(f, at, np).grad,
    lambda f, at: func.grad(f)(np.array(at)),
    lambda f, at: (f(at + 1e-6) - f(at - 1e-6)) / 2e-6,
)
wrong("tape.slope", "value of `f`", lambda f, at: f(nd.array([at])).asscalar())
wrong("tape.slope", "the input itself", lambda f, at: taped(f, at).asscalar())
wrong("tape.slope", "until `backward`", lambda f, at: taped(f, at, backward=False).grad)
wrong("tape.slope", "record", unrecorded)
wrong("tape.slope", "at 2 should be 13, and yours is 28", lambda f, at: taped(f, 3).grad)
wrong("tape.slope", "1 / u", lambda f, at: 3 * at**2 + 1)

GRADIENTS = {"d": 6, "c": 15, "b": 45, "a": 36}
right(
    "tape.diamond",
    GRADIENTS,
    {"a": 36.0, "b": 45.000001, "c": 15.0, "d": 6.0},
    {name: nd.array([value]) for name, value in GRADIENTS.items()},
)
wrong("tape.diamond", "9 is what arrives from L = cd", {"d": 6, "c": 9, "b": 27, "a": 24})
wrong("tape.diamond", "c is used twice", GRADIENTS | {"c": 6})
wrong("tape.diamond", "added, not multiplied", GRADIENTS | {"c": 54})
wrong("tape.diamond", "a is used twice", GRADIENTS | {"a": 30}, GRADIENTS | {"a": 6})
wrong("tape.diamond", "9 is the value of d", {"d": 9, "c": 6, "b": 2, "a": 3})
wrong("tape.diamond", "only part of the gradient of c", GRADIENTS | {"b": 27})
wrong("tape.diamond", "the other factor", GRADIENTS | {"b": 30}, GRADIENTS | {"a": 51})
wrong("tape.diamond", "72 is not the gradient. It is used in c = ab and", GRADIENTS | {"a": 72})
wrong("tape.diamond", "keys", {"a": 36})


def in_place(f, start, rate, steps, again=True):
    start.attach_grad()
    for step in range(steps):
        if again or step == 0:
            with autograd.record():
                value = f(start)
            value.backward()
        start -= rate * start.grad
    return start


def afresh(f, start, rate, steps):
    return afresh(f, start - rate * taped(f, start).grad, rate, steps - 1) if steps else start


def transformed(f, start, rate, steps):
    for _ in range(steps):
        start = start - rate * func.grad(f)(start)
    return start.asnumpy().tolist()


def detached(f, start, rate, steps):
    start.attach_grad()
    for _ in range(steps):
        with autograd.record():
            value = f(start)
        value.backward()
        start = start - rate * start.grad
    return start


right("tape.descend", in_place, afresh, transformed)
wrong("tape.descend", "uphill", lambda f, u, rate, steps: in_place(f, u, -rate, steps))
wrong("tape.descend", "after one step", lambda f, u, rate, steps: in_place(f, u, rate, 1))
wrong("tape.descend", "too few", lambda f, u, rate, steps: in_place(f, u, rate, steps - 1))
wrong("tape.descend", "by `rate`", lambda f, u, rate, steps: in_place(f, u, 1, steps))
wrong("tape.descend", "gradient at the start", partial(in_place, again=False))
wrong("tape.descend", "Return the point", lambda f, *others: f(in_place(f, *others)))
wrong("tape.descend", "attach_grad", detached)
