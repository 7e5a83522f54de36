import numpy
from attempts import right, wrong

from tinyhybrid import gluon, nd, np, npx


def scanning(step, start=lambda x: x[0], pick=0):
    return lambda x: npx.foreach(step, x, start(x))[pick]


def best(row, state):
    return [np.maximum(row, state)] * 2


def in_nd(x):
    x = x.as_nd_ndarray()
    return nd.contrib.foreach(lambda a, s: [nd.where(a > s, a, s)] * 2, x, x[0])[0]


def by_triangle(x):
    earlier = np.arange(len(x))[:, None, None] >= np.arange(len(x))[:, None]
    return np.where(earlier, x, -np.inf).max(axis=1)


name = "control.running_max"
right(name, scanning(best), scanning(best, lambda x: np.full(x.shape[1:], -np.inf)), in_nd)
right(name, by_triangle)
wrong(name, "start from 0", scanning(best, lambda x: np.zeros(x.shape[1:])))
wrong(name, "only the last state", scanning(best, pick=1))
wrong(name, "gives a pair", scanning(best, pick=slice(2)))
wrong(name, "one step late", scanning(lambda row, state: (state, np.maximum(row, state))))
wrong(name, "are the inputs", scanning(lambda row, state: (row, np.maximum(row, state))))
wrong(name, "only the step before", scanning(lambda row, state: (np.maximum(row, state), row)))
wrong(name, "never changes", scanning(lambda row, state: (np.maximum(row, state), state)))
wrong(name, "smallest", scanning(lambda row, state: [np.minimum(row, state)] * 2))
wrong(name, "need one number", scanning(lambda row, state: [max(row, state)] * 2))
wrong(name, "graph grows", lambda x: np.stack([x[: i + 1].max(axis=0) for i in range(len(x))]))


def norm(arrays):
    return sum(float((each**2).sum()) for each in arrays) ** 0.5


def scaled(factor):
    return lambda gs, limit: [g * factor(gs, limit) for g in gs]


def released(gradients, limit):
    norm = np.sqrt(sum((each**2).sum() for each in gradients))
    return [each * limit / np.maximum(norm, limit) for each in gradients]


def in_place(gradients, limit):
    gluon.utils.clip_global_norm(gradients, limit)
    return gradients


def in_numpy(gradients, limit):
    arrays = [each.asnumpy().astype("float64") for each in gradients]
    length = numpy.linalg.norm(numpy.concatenate(arrays, axis=None))
    return tuple(each if length <= limit else each / length * limit for each in arrays)


name = "control.clip"
right(name, released, in_place, in_numpy, scaled(lambda gs, c: min(1, c / (norm(gs) + 1e-6))))
wrong(name, "each element", lambda gs, limit: [g.clip(-limit, limit) for g in gs])
wrong(name, "each array alone", lambda gs, limit: [g * min(1, limit / norm([g])) for g in gs])
wrong(name, "already short", scaled(lambda gs, limit: limit / norm(gs)))
wrong(name, "arrays' norms", scaled(lambda gs, c: min(1, c / sum(norm([g]) for g in gs))))
wrong(name, "square root", scaled(lambda gs, limit: min(1, limit / norm(gs) ** 2)))
wrong(name, "lengthen", scaled(lambda gs, limit: max(1, limit / norm(gs))))
wrong(name, "norm of 1,", scaled(lambda gs, limit: 1 / norm(gs) if norm(gs) > limit else 1))
wrong(name, "upside down", scaled(lambda gs, limit: min(1, norm(gs) / limit)))
wrong(name, "ever shortened", lambda gs, limit: gs)
wrong(name, "a list of 2", lambda gs, limit: gs[:1])
wrong(name, "the shapes", lambda gs, limit: [g.reshape(-1) for g in released(gs, limit)])
wrong(name, "four gradients", scaled(lambda gs, limit: min(1, limit / norm(gs[:2]))))


def newton(
    far=lambda r, a: np.abs(r * r - a) > 0.01,
    better=lambda r, a: (r + a / r) / 2,
    first=0,
    count=1,
    most=50,
    result=lambda outputs, states: states,
):
    def square_root(a):
        def step(r, steps):
            return [], [better(r, a), steps + count]

        states = [a, np.zeros(()) + first]
        return result(*npx.while_loop(lambda r, _: far(r, a), step, states, max_iterations=most))

    return square_root


def counting_outputs(a):
    def step(r):
        return np.ones((), "int32"), [0.5 * (r + a / r)]

    ones, (root,) = npx.while_loop(lambda r: (r**2 - a) ** 2 > 1e-4, step, [a], max_iterations=99)
    return root, ones.sum()


def frozen_when_done(a):
    def step(_, state):
        far = np.abs(state[0] ** 2 - a) > 0.01
        return [], [np.where(far, (state[0] + a / state[0]) / 2, state[0]), state[1] + far]

    return npx.foreach(step, np.zeros(20), [a, 0 * a])[1]


def in_python(a):
    r, steps = a, 0
    while abs(r * r - a) > 0.01:
        r, steps = (r + a / r) / 2, steps + 1
    return r, steps


name = "control.square_root"
right(name, newton(), counting_outputs, frozen_when_done)
wrong(name, "Python reads", in_python)
wrong(name, "size of the gap", newton(far=lambda r, a: r * r - a > 0.01))
wrong(name, "when to go on", newton(far=lambda r, a: np.abs(r * r - a) <= 0.01))
wrong(name, "stops after 5 steps", newton(most=5))
wrong(name, "1 too high", newton(first=1))
wrong(name, "stays at 0", newton(count=0))
wrong(name, "root first", newton(result=lambda outputs, states: states[::-1]))
wrong(name, "two numbers", newton(result=lambda *both: both), np.sqrt)
wrong(name, "should be `[2.0006, 3]`", newton(better=lambda r, a: r + a / r / 2))
