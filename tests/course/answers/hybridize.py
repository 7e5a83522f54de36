import numpy
from attempts import right, wrong

from tinyhybrid import nd, np, npx

SEEN = []


def replaying(run=lambda f, arrays, names: f(*arrays), result=lambda values, name: values[name]):
    def replay(nodes, x):
        values = {"x": x}
        for name, operator, inputs in nodes:
            values[name] = run(operator, [values[each] for each in inputs], inputs)
        return result(values, name)

    return replay


def recursive(nodes, x):
    by_name = {name: rest for name, *rest in nodes}

    def value(name):
        return x if name == "x" else by_name[name][0](*map(value, by_name[name][1]))

    return value(nodes[-1][0])


def consuming(nodes, x):
    names, arrays = ["x"], [x]
    while nodes:
        name, operator, inputs = nodes.pop(0)
        arrays.append(operator(*[arrays[names.index(each)] for each in inputs]))
        names.append(name)
    return arrays[-1].asnumpy()


def chained(nodes, x):
    for _, operator, inputs in nodes:
        x = operator(*[x for _ in inputs])
    return x


name = "hybridize.replay"
right(name, replaying(), recursive, consuming)
wrong(name, "Look up the value", replaying(lambda f, arrays, names: f(*names)))
wrong(name, "argument of its own", replaying(lambda f, arrays, names: f(arrays)))
wrong(name, "number of arguments is 1", replaying(lambda f, arrays, names: f(arrays[0])))
wrong(name, "backwards", replaying(lambda f, arrays, names: f(*arrays[::-1])))
wrong(name, "not a dict", replaying(result=lambda values, name: values))
wrong(name, "value of `x`", replaying(result=lambda values, name: values["x"]))
wrong(name, "value of `square`", lambda nodes, x: nodes[0][1](x, x))
wrong(name, "It was given `[4, 1, 0.25]` and `[4, 1, 0.25]`", chained)


def norm(x, **axes):
    return np.sqrt((x * x).sum(**axes))


def shrink(x):
    return x / np.sqrt(np.maximum((x * x).sum(), 1))


name = "hybridize.no_branch"
right(
    name,
    shrink,
    lambda x: np.where(norm(x) > 1, x / norm(x), x),
    lambda x: x * np.minimum(1, 1 / (np.linalg.norm(x) + 1e-8)),
    lambda x: npx.cond(lambda x: norm(x) > 1, lambda x: x / norm(x), lambda x: x, x),
    lambda x: x.as_nd_ndarray() / (1 + nd.relu(x.as_nd_ndarray().norm() - 1)),
    lambda x: x.astype("float64") / norm(x).clip(1, None),
)
wrong(
    name,
    "Python reads",
    lambda x: x / norm(x) if norm(x) > 1 else x,
    lambda x: x / max(norm(x), 1),
    lambda x: shrink(x).asnumpy(),
)
wrong(name, "stay as it is", lambda x: x / norm(x))
wrong(name, "ever shrunk", lambda x: x)
wrong(name, "square root", lambda x: x / np.maximum((x * x).sum(), 1))
wrong(name, "wrong way round", lambda x: np.where(norm(x) > 1, x, x / norm(x)))
wrong(name, "each row", lambda x: x / np.maximum(norm(x, axis=1, keepdims=True), 1))
wrong(name, "each column", lambda x: x / np.maximum(norm(x, axis=0), 1))
wrong(name, "each element by itself", lambda x: x.clip(-1, 1))
wrong(name, "Compare the norm", lambda x: np.where(x > 1, x / norm(x), x))
wrong(name, "as a constant", lambda x: x / np.maximum(norm(x).detach(), 1))
wrong(name, "of norm 1.1, the result is", lambda x: np.where(norm(x) > 2, x / norm(x), x))
# Right numbers, from code that runs eagerly.
wrong(name, "cannot be compiled: it calls print", lambda x: [print(end=""), shrink(x)][1])
wrong(name, "random numbers", lambda x: [numpy.random.rand(), shrink(x)][1])
wrong(name, "cannot be compiled: it changes SEEN", lambda x: [SEEN.append(1), shrink(x)][1])


def with_root_of(safe):
    return lambda x: np.where(x < 1, x, 2 * np.sqrt(safe(x)) - 1)


name = "hybridize.soften"
right(
    name,
    with_root_of(lambda x: np.where(x < 1, 1, x)),
    with_root_of(lambda x: np.abs(x) + 1e-12),
    lambda x: np.minimum(x, 1) + 2 * np.maximum(x, 1) ** 0.5 - 2,
    lambda x: (x < 1) * x + (x >= 1) * (2 * np.sqrt(x.clip(1, None)) - 1),
)
wrong(name, "gradient at -4 is NaN", with_root_of(lambda x: x))
wrong(name, "gradient at 0 is NaN", with_root_of(np.abs), with_root_of(lambda x: np.maximum(x, 0)))
wrong(name, "the result is NaN", lambda x: (x < 1) * x + (x >= 1) * (2 * np.sqrt(x) - 1))
wrong(name, "wrong way round", lambda x: np.where(x > 1, x, 2 * np.sqrt(x) - 1))
wrong(name, "Negative numbers", lambda x: with_root_of(np.abs)(np.maximum(x, 0)))
wrong(name, "the gradient is `[0, 1, 1, 0]`", with_root_of(lambda x: x.detach()))
wrong(name, "should be `[5, 0.25", lambda x: np.where(x < 1, x, np.sqrt(np.maximum(x, 1))))
wrong(name, "Python reads", lambda x: np.stack([e if e < 1 else 2 * np.sqrt(e) - 1 for e in x]))
wrong(name, "need one number", lambda x: x if x < 1 else 2 * np.sqrt(x) - 1)
