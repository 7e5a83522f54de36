"""What each rank runs in test_ranks.py: `job.py SCENARIO FOLDER`."""

import os
import signal
import sys

import numpy as np

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon import nn

scenario, folder = sys.argv[1:]
if scenario == "early" and os.environ["PMI_RANK"] == "1":
    raise ValueError("before MPI has started")
kv = mx.kv.create("dist_sync")
DATA = np.random.default_rng(0).normal(1, 2, (11, 6))


def train(norm, data, kvstore, seed, hybridize=False, width=8, steps=3, after=lambda net: None):
    net = nn.HybridSequential()
    net.add(nn.Dense(width), norm(), nn.Activation("tanh"), nn.Dense(1))
    net.cast("float64")
    mx.random.seed(seed)
    net.initialize(mx.init.Normal(0.5))  # deferred: drawn after the trainer is made
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9}, kvstore=kvstore)
    for _ in range(steps):
        with autograd.record():
            loss = (net(mx.nd.array(data, dtype="float64")) - 1) ** 2
        loss.backward()
        trainer.step(len(DATA))
        after(net)
    return [parameter.data().asnumpy() for parameter in net.collect_params().values()]


def save_and_fail(net):
    kv.run_once(net.save_parameters, os.path.join(folder, "net.params"))
    if kv.rank == 1 and scenario == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if kv.rank == 1:
        raise ValueError("a bad batch")


mine = nn.SyncBatchNorm, DATA[kv.rank :: kv.num_workers], "dist_sync", kv.rank
if scenario == "equal":
    whole = train(nn.BatchNorm, DATA, "local", 0)
    for hybridize in (False, True):
        for found, expected in zip(train(*mine, hybridize), whole, strict=True):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)
    for size, dtype in [(3, "float16"), (300_000, "float32")]:
        value = mx.nd.full((size,), kv.rank + 1, dtype=dtype)
        kv.init(dtype, value)
        kv.pull(dtype, out=(first := value * 0))
        kv.pushpull(dtype, value)
        assert (first.asnumpy() == 1).all()
        assert (value.asnumpy() == sum(range(kv.num_workers + 1))).all()
    assert list(gluon.data.ShardSampler(kv.num_workers, shuffle=False)) == [kv.rank]
    devices, layer = [mx.cpu(0), mx.cpu(1)], nn.SyncBatchNorm(momentum=0)
    layer.initialize(ctx=devices)
    parts = gluon.utils.split_and_load(mine[1], devices, even_split=False)
    with autograd.train_mode():
        gluon.utils.parallel_apply(layer, parts)
    for device in devices:
        np.testing.assert_allclose(layer.running_var.data(device).asnumpy(), DATA.var(0), 1e-5)
    print(f"equal on {kv.num_workers} ranks")
elif scenario == "models":
    train(*mine, width=8 + kv.rank)
elif scenario == "batches":
    train(*mine, steps=2 + kv.rank)
else:
    train(*mine, after=save_and_fail)
