"""Three steps of each optimiser. Run this file with MXNet 1.9.1 to record `mxnet_steps.json`."""

from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("mxnet_steps.json")
COMMON = {"learning_rate": 0.05, "wd": 0.1, "clip_gradient": 0.4}
CASES = {
    "sgd": ("sgd", COMMON),
    "sgd_defaults": ("sgd", {}),
    "sgd_momentum": ("sgd", {**COMMON, "momentum": 0.9}),
    # MXNet 1.9.1 decays NAG's velocity by the weight *after* the step. We do not, nor does 2.0.
    "nag": ("nag", {**COMMON, "momentum": 0.9, "wd": 0}),
    "signum": ("signum", {**COMMON, "wd_lh": 0.2}),
    "signsgd": ("signum", {**COMMON, "momentum": 0}),
    "dcasgd": ("dcasgd", COMMON),
    "lars": ("lars", {**COMMON, "momentum": 0.9, "eta": 0.5, "wd": 0}),
    "lbsgd": ("lbsgd", {**COMMON, "momentum": 0.9}),
    "adagrad": ("adagrad", COMMON),
    "rmsprop": ("rmsprop", COMMON),
    "rmsprop_centered": ("rmsprop", {**COMMON, "centered": True, "clip_weights": 0.8}),
    "adadelta": ("adadelta", {"rho": 0.8, "wd": 0.1}),
    "ftrl": ("ftrl", COMMON),
    "adam": ("adam", COMMON),
    "adam_defaults": ("adam", {}),
    "adamax": ("adamax", COMMON),
    "nadam": ("nadam", COMMON),
    "ftml": ("ftml", COMMON),
    "lamb": ("lamb", {**COMMON, "upper_bound": 1.2}),
}


def weights_after(mx, name, options):
    rng = np.random.RandomState(0)
    weight = mx.gluon.Parameter("fc_weight", shape=(2, 3))
    weight.initialize()
    weight.set_data(mx.nd.array(rng.uniform(-1, 1, (2, 3))))
    trainer = mx.gluon.Trainer([weight], name, dict(options))
    for _ in range(3):
        with mx.autograd.record():
            loss = weight.data() * mx.nd.array(rng.uniform(-2, 2, (2, 3)))
        loss.backward()
        trainer.step(3)
    return weight.data().asnumpy().ravel().tolist()


if __name__ == "__main__":
    import mxnet

    rows = [
        f' "{key}": {np.round(weights_after(mxnet, *case), 7).tolist()}'
        for key, case in CASES.items()
    ]
    RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n")
