import numpy
from attempts import right, wrong

from tinyhybrid import func, np

name = "transforms.key"
right(
    name,
    lambda x, t: (x.shape, x.dtype, t),
    lambda x, t: f"{x.shape} {x.dtype} {t}",
    lambda x, t: {"shape": list(x.shape), "dtype": str(x.dtype), "device": x.device, "t": t},
    lambda x, t: hash((x.shape, str(x.dtype), t)),
)
wrong(name, "hold arrays", lambda x, t: (x, t), lambda x, t: x / t)
wrong(name, "Two equal calls", lambda x, t: (id(x), t))
wrong(name, "depends on the numbers", lambda x, t: (x.tolist(), x.dtype, t))
wrong(name, "(6, 4) and (6, 3)", lambda x, t: (len(x), x.dtype, t))
wrong(name, "(6, 4) and (4, 6)", lambda x, t: (x.size, x.dtype, t))
wrong(name, "float32 and float64", lambda x, t: (x.shape, t), lambda x, t: (x.shape, type(x), t))
wrong(
    name, "temperatures", lambda x, t: (x.shape, x.dtype), lambda x, t: (x.shape, x.dtype, int(t))
)


def over_b(f):
    return func.vmap(f, in_axes=(None, 0))


def over_a(f, **options):
    return func.vmap(f, in_axes=(0, None), **options)


def repeated(f, a, b):
    pairs = np.repeat(a, len(b), axis=0), np.tile(b, (len(a), 1))
    return func.vmap(f)(*pairs).reshape(len(a), len(b))


def two_loops(f, a, b):
    return np.stack([np.stack([f(u, v) for v in b]) for u in a])


name = "transforms.all_pairs"
right(
    name,
    lambda f, a, b: over_a(over_b(f))(a, b),
    lambda f, a, b: over_b(over_a(f))(a, b).T.asnumpy(),
    lambda f, a, b: func.vmap(lambda u: func.vmap(lambda v: f(u, v))(b))(a),
    repeated,
)
wrong(name, "transposed", lambda f, a, b: over_b(over_a(f))(a, b))
wrong(name, "changed places", lambda f, a, b: over_a(over_b(f))(b, a))
wrong(name, "comes first", lambda f, a, b: over_a(over_b(lambda u, v: f(v, u)))(a, b))
wrong(name, "only with row `i`", lambda f, a, b: func.vmap(f)(a, b))
wrong(name, "shapes (2,) and (3, 2)", lambda f, a, b: over_a(f)(a, b))
wrong(name, "shapes (3, 1, 2) and (3, 2)", lambda f, a, b: f(a[:, None], b))
wrong(
    name,
    "Python loops",
    two_loops,
    lambda f, a, b: np.stack([over_b(f)(u, b) for u in a]),
    lambda f, a, b: func.jit(lambda a, b: np.stack([over_b(f)(u, b) for u in a]))(a, b),
)


def from_gradients(combine, argnums=0):
    def gradient_norms(loss, parameters, xs, ys):
        found = func.vmap(func.grad(loss, argnums), in_axes=(None, 0, 0))(parameters, xs, ys)
        arrays = [found] if argnums else found.values()
        return combine([each.reshape(len(xs), -1) for each in arrays])

    return gradient_norms


def squares(arrays):
    return sum((each**2).sum(axis=1) for each in arrays)


def norm_of_one(loss, parameters, x, y):
    return np.sqrt(sum((each**2).sum() for each in func.grad(loss)(parameters, x, y).values()))


def norm_inside(loss, parameters, xs, ys):
    return func.vmap(lambda x, y: norm_of_one(loss, parameters, x, y))(xs, ys)


def by_jacobian(loss, parameters, xs, ys):
    rows = func.jacobian(func.vmap(loss, in_axes=(None, 0, 0)))(parameters, xs, ys)
    return np.sqrt(squares([each.reshape(len(xs), -1) for each in rows.values()]))


def in_numpy(arrays):
    return numpy.linalg.norm(numpy.hstack([each.asnumpy() for each in arrays]), axis=1)


name = "transforms.gradient_norms"
right(name, norm_inside, from_gradients(lambda g: squares(g) ** 0.5), from_gradients(in_numpy))
right(name, by_jacobian)
wrong(name, "square root", from_gradients(squares))
wrong(name, "added the norms", from_gradients(lambda g: sum(squares([e]) ** 0.5 for e in g)))
wrong(name, "weight's gradient alone", from_gradients(lambda g: squares(g[:1]) ** 0.5))
wrong(name, "bias's gradient alone", from_gradients(lambda g: squares(g[1:]) ** 0.5))
wrong(name, "Keep axis 0", from_gradients(lambda g: squares(g).sum() ** 0.5))
wrong(name, "of the input", from_gradients(lambda g: squares(g) ** 0.5, argnums=1))
wrong(name, "losses", lambda loss, *rest: func.vmap(loss, in_axes=(None, 0, 0))(*rest))
wrong(name, "one array", lambda loss, *rest: func.vmap(func.grad(loss), (None, 0, 0))(*rest))
wrong(name, "shapes (4, 3) and (4, 2)", norm_of_one)
wrong(
    name,
    "Python loops",
    lambda loss, p, xs, ys: [float(norm_of_one(loss, p, *e)) for e in zip(xs, ys, strict=True)],
)
