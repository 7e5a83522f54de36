"""JAX workloads, each one jitted function. Usage: bench_jax.py jax jit WORKLOAD SECONDS

A model takes `p`, which hands out its parameters in order, and its inputs. Images are NHWC,
XLA's fast layout. Batch norm keeps no running statistics: a negligible saving.
"""

import functools
import sys

import common
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import relu, sigmoid


def zeros(n):
    return np.zeros(n, "float32")


def dense(p, x, units):
    return x @ p(lambda: common.weight(units, x.shape[-1]).T) + p(lambda: zeros(units))


def conv(p, x, channels, kernel, stride, pad):
    w = p(lambda: common.weight(channels, x.shape[-1], kernel, kernel).transpose(2, 3, 1, 0))
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, [stride] * 2, [(pad, pad)] * 2, dimension_numbers=layout)


def max_pool(x, size, pad):
    padding = [(0, 0), (pad, pad), (pad, pad), (0, 0)]
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), padding)


def norm(p, x, axes):
    """Normalise over `axes`; None stands for fresh running statistics."""
    mean, var = (x.mean(axes, keepdims=True), x.var(axes, keepdims=True)) if axes else (0.0, 1.0)
    gamma, beta = p(lambda: zeros(x.shape[-1]) + 1), p(lambda: zeros(x.shape[-1]))
    return (x - mean) * lax.rsqrt(var + 1e-5) * gamma + beta


def mlp(p, x, units):
    for n in units[:-1]:
        x = relu(dense(p, x, n))
    return dense(p, x, units[-1])


def lenet(p, x, channels, units):
    x = x.transpose(0, 2, 3, 1)
    x = max_pool(relu(conv(p, x, channels[1], 5, 1, 2) + p(lambda: zeros(channels[1]))), 2, 0)
    x = max_pool(relu(conv(p, x, channels[2], 5, 1, 0) + p(lambda: zeros(channels[2]))), 2, 0)
    return mlp(p, x.transpose(0, 3, 1, 2).reshape(len(x), -1), units[1:])


def resnet(p, x, width, classes, thumbnail):
    training = thumbnail

    def conv_bn(x, channels, kernel, stride):
        x = conv(p, x, channels, kernel, stride, kernel // 2)
        return norm(p, x, (0, 1, 2) if training else None)

    x = x.transpose(0, 2, 3, 1)
    x = relu(conv_bn(x, width, 3, 1)) if training else max_pool(relu(conv_bn(x, width, 7, 2)), 3, 1)
    for times, stride in common.RESNET_BLOCKS:
        channels = times * width
        y = conv_bn(relu(conv_bn(x, channels, 3, stride)), channels, 3, 1)
        x = relu(y + (conv_bn(x, channels, 1, stride) if stride > 1 else x))
    return dense(p, x.mean((1, 2)), classes)


def lstm(p, x, features, units, batch):
    w, bias = p(lambda: common.weight(4 * units, units).T), p(lambda: zeros(4 * units))

    def cell(state, projected):
        h, c = state
        i, f, g, o = jnp.split(projected + h @ w + bias, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
        h = sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    _, outputs = lax.scan(cell, (jnp.zeros((batch, units)),) * 2, dense(p, x, 4 * units))
    return dense(p, outputs.reshape(-1, units), 10)


def transformer(p, x, width, heads, tokens, hidden):
    size = width // heads
    for _ in range(2):
        projected = dense(p, x, 3 * width).reshape(-1, tokens, 3, heads, size)
        q, k, v = projected.transpose(2, 0, 3, 1, 4)
        y = jax.nn.softmax(q @ k.swapaxes(2, 3) * size**-0.5) @ v
        x = norm(p, x + dense(p, y.swapaxes(1, 2).reshape(x.shape), width), (2,))
        x = norm(p, x + mlp(p, x, (hidden, width)), (2,))
    return dense(p, x.mean(1), 10)


MODELS = {
    "tiny_mlp": lambda p, x, units: mlp(p, x, units[1:]),
    "mlp": lambda p, x, units: mlp(p, x, units[1:]),
    "lenet": lenet,
    "resnet_train": resnet,
    "lstm": lstm,
    "transformer": transformer,
    "resnet_infer": resnet,
    "chain": lambda p, x, y: sigmoid(jnp.exp(relu(jnp.tanh(x * y + 1) * x - y) * -0.5) + x),
}


def initialise(model, *args):
    values = []

    def create(make):
        values.append(np.ascontiguousarray(make()))
        return values[-1]

    jax.eval_shape(functools.partial(model, create), *args)
    return jax.device_put(values)


def add_many(x, y):
    for _ in range(common.OP_REPEATS):
        x = x + y
    return x


def build(name):
    args = jax.device_put(common.inputs(name))
    if name == "op":
        return lambda: add_many(*args).block_until_ready()

    model = functools.partial(MODELS[name.removesuffix("_other")], **common.SETTINGS.get(name, {}))

    def forward(params, *args):
        remaining = iter(params)
        return model(lambda make: next(remaining), *args)

    if name in common.FORWARD:
        params, jitted = initialise(model, *args), jax.jit(forward)
        return lambda: jitted(params, *args).block_until_ready()

    def loss_fn(params, x, y):
        return -jnp.take_along_axis(jax.nn.log_softmax(forward(params, x)), y[:, None], 1).mean()

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def update(params, velocity, x, y):
        loss, grads = jax.value_and_grad(loss_fn)(params, x, y)
        velocity = [
            common.MOMENTUM * v - common.LR * g for v, g in zip(velocity, grads, strict=True)
        ]
        return loss, [w + v for w, v in zip(params, velocity, strict=True)], velocity

    params = initialise(model, args[0])
    state = [params, [jnp.zeros_like(w) for w in params]]

    def train():
        loss, *state[:] = update(*state, *args)
        return loss.block_until_ready()  # all outputs of one call become ready together

    return train


if __name__ == "__main__":
    name, seconds = sys.argv[3:]
    common.measure(name, build(name), np.asarray, float(seconds))
