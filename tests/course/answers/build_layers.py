from attempts import right, wrong

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, np, npx


def linear(
    forward=lambda x, w, b: x @ w.T + b, axis=1, weight=None, bias="zeros", waits=True, **settings
):
    class Linear(gluon.HybridBlock):
        def __init__(self, units):
            super().__init__()
            self.weight = gluon.Parameter(shape=(units, 0), init=weight, allow_deferred_init=waits)
            self.bias = gluon.Parameter("b", shape=(units,), init=bias, **settings)

        def infer_shape(self, x):
            self.weight.shape = (self.weight.shape[0], x.shape[axis])

        def forward(self, x):
            return forward(x, self.weight.data(), self.bias.data())

    return Linear


class InGluon1Style(gluon.HybridBlock):
    def __init__(self, units):
        super().__init__()
        self.units = units
        self.weight = self.params.get("weight", shape=(units, 0), allow_deferred_init=True)
        self.bias = self.params.get("bias", shape=(units,), init="zeros")

    def hybrid_forward(self, F, x, weight, bias):
        return F.FullyConnected(x, weight, bias, num_hidden=self.units)


class WithPlainArrays(gluon.HybridBlock):
    def __init__(self, units):
        super().__init__()
        self.weight, self.bias = np.ones((units, 3)), np.zeros(units)


name = "build_layers.linear"
right(name, linear(), linear(lambda x, w, b: (x[:, None] * w).sum(axis=2) + b), InGluon1Style)
wrong(name, "transpose it", linear(lambda x, w, b: x @ w + b))
wrong(name, "`weight` has shape (3, 5)", linear(axis=0))
wrong(name, "must wait", linear(waits=False))
wrong(name, "lacks the bias", linear(lambda x, w, b: x @ w.T))
wrong(name, "start out equal", linear(weight="zeros"), linear(weight="ones"))
wrong(name, "start at zero", linear(bias="ones"))
wrong(name, "does not reach `bias`", linear(grad_req="null"))
wrong(name, "No gradient", linear(lambda x, w, b: np.array((x @ w.T + b).asnumpy())))
wrong(name, "must be a `gluon.Parameter`", WithPlainArrays)
wrong(name, "the class itself", linear()(3))


def write(parameter, value):
    parameter.data()[:] = value


def norm(
    statistics=lambda x: (x.mean(axis=0), x.var(axis=0)),
    divide=lambda x, var, epsilon: x / np.sqrt(var + epsilon),
    blend=lambda old, new, keep: keep * old + (1 - keep) * new,
    store=write,
    is_training=autograd.is_training,
):
    class Normalise(gluon.nn.BatchNorm):
        def forward(self, x):
            kept = self.running_mean, self.running_var
            mean, var = statistics(x) if is_training() else [each.data() for each in kept]
            if is_training():
                with autograd.pause():
                    for each, new in zip(kept, (mean, var), strict=True):
                        store(each, blend(each.data(), new, self._kwargs["momentum"]))
            unit = divide(x - mean, var, self._kwargs["eps"])
            return self.gamma.data() * unit + self.beta.data()

    return Normalise


name = "build_layers.batch_norm"
right(
    name,
    norm(),
    gluon.nn.BatchNorm,
    norm(
        statistics=lambda x: (x.mean(0), (x * x).mean(0) - x.mean(0) ** 2),
        divide=lambda x, var, epsilon: x * (var + epsilon) ** -0.5,
        blend=lambda old, new, keep: new + keep * (old - new),
        store=gluon.Parameter.set_data,
    ),
)
wrong(name, "under the square root", norm(divide=lambda x, var, e: x / (np.sqrt(var) + e)))
wrong(name, "no effect", norm(divide=lambda x, var, e: x / np.sqrt(var + 1e-5)))
wrong(name, "`axis=0`", norm(statistics=lambda x: (x.mean(), x.var())))
wrong(name, "n - 1", norm(statistics=lambda x: (x.mean(0), x.var(0, ddof=1))))
wrong(name, "its gradient", norm(statistics=lambda x: (npx.stop_gradient(x.mean(0)), x.var(0))))
wrong(name, "exchanged", norm(blend=lambda old, new, keep: keep * new + (1 - keep) * old))
wrong(name, "did not change", norm(store=lambda parameter, value: None))
wrong(name, "In prediction you use the batch's", norm(is_training=lambda: True))
wrong(name, "In training you use the running", norm(is_training=lambda: False))
wrong(name, "follows recording", norm(is_training=autograd.is_recording))


def optimiser(update, state=np.zeros_like):
    class Own(mx.optimizer.Optimizer):
        def __init__(self, momentum=0.9, beta1=0.9, beta2=0.999, epsilon=1e-8, **settings):
            super().__init__(**settings)
            self.momentum, self.beta1, self.beta2, self.epsilon = momentum, beta1, beta2, epsilon
            self.kept, self.calls, self.first_rate = {}, 0, self.learning_rate

        def create_state(self, index, weight):
            return state(weight)

        def update(self, index, weight, grad, state):
            self.calls += 1
            update(self, index, weight, grad * self.rescale_grad, state)

    return Own


def heavy_ball(self, index, weight, g, velocity):
    velocity[:] = self.momentum * velocity + g
    weight -= self.learning_rate * velocity


def by_index(self, index, weight, g, state):
    self.kept[index] = self.momentum * self.kept.get(index, 0) + g.asnumpy()
    weight[:] = weight.asnumpy() - self.learning_rate * self.kept[index]


def late(self, index, weight, g, velocity):
    weight -= self.learning_rate * velocity
    velocity[:] = self.momentum * velocity + g


def changed(update, **changes):
    """`update`, with some of its arguments changed by functions."""

    def new(self, index, weight, g, state):
        given = {"index": index, "weight": weight, "g": g, "state": state}
        update(self, *[changes.get(key, lambda x: x)(value) for key, value in given.items()])

    return new


name = "build_layers.momentum"
right(name, optimiser(heavy_ball), optimiser(by_index, lambda weight: None), mx.optimizer.SGD)
wrong(name, "never change", optimiser(changed(heavy_ball, weight=np.copy)))
wrong(name, "Nothing is remembered", optimiser(changed(heavy_ball, state=np.copy)))
wrong(name, "rescale_grad", optimiser(changed(heavy_ball, g=lambda g: 4 * g)))
wrong(name, "`1 - momentum`", optimiser(changed(heavy_ball, g=lambda g: 0.4 * g)))
wrong(name, "share one state", optimiser(changed(by_index, index=lambda index: 0)))
wrong(name, "old velocity", optimiser(late))
wrong(name, "should be 0.9, but yours is 1.1", optimiser(changed(heavy_ball, g=np.negative)))


def adam_w(
    count=lambda self: self.num_update,
    below=lambda v, epsilon: np.sqrt(v) + epsilon,
    move=lambda w, step, rate, wd: w - rate * (step + wd * w),
    coupled=0,
):
    def update(self, index, weight, g, state):
        (m, v), t, g = state, count(self), g + coupled * self.wd * weight
        m[:] = self.beta1 * m + (1 - self.beta1) * g
        v[:] = self.beta2 * v + (1 - self.beta2) * g * g
        step = m / (1 - self.beta1**t) / below(v / (1 - self.beta2**t), self.epsilon)
        weight[:] = move(weight, step, self.learning_rate, self.wd)

    return optimiser(update, lambda weight: (np.zeros_like(weight), np.zeros_like(weight)))


def with_corrected_means(self, index, weight, g, state):
    state["t"] += 1
    for key, beta, new in ("m", self.beta1, g), ("v", self.beta2, g * g):
        state[key] = state[key] + (new - state[key]) * (1 - beta) / (1 - beta ** state["t"])
    weight *= 1 - self.learning_rate * self.wd
    weight -= self.learning_rate * state["m"] / (state["v"] ** 0.5 + self.epsilon)


name = "build_layers.adam_w"
right(
    name,
    adam_w(),
    adam_w(
        count=lambda self: (self.calls + 1) // 2, move=lambda w, s, r, wd: w * (1 - r * wd) - r * s
    ),
    optimiser(with_corrected_means, lambda weight: {"t": 0, "m": 0, "v": 0}),
)
wrong(name, "through the gradient", adam_w(coupled=1, move=lambda w, s, r, wd: w - r * s))
wrong(name, "do not decay", adam_w(move=lambda w, s, r, wd: w - r * s))
wrong(name, "by the learning rate too", adam_w(move=lambda w, s, r, wd: w - r * s - wd * w))
wrong(name, "after it has moved", adam_w(move=lambda w, s, r, wd: (w - r * s) * (1 - r * wd)))
wrong(name, "outside the square root", adam_w(below=lambda v, epsilon: np.sqrt(v + epsilon)))
wrong(name, "do not correct", adam_w(count=lambda self: 1e9))
wrong(name, "were the first", adam_w(count=lambda self: 1))
wrong(name, "no count of steps", adam_w(count=lambda self: self.calls))
