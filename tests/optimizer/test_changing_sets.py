"""Adam over a set of parameters that changes from step to step."""

import numpy as np

import tinyhybrid as mx
from tinyhybrid import gluon


def test_each_parameter_steps_as_it_would_alone_and_few_programs_are_compiled():
    together, alone = ([gluon.Parameter(f"p{i}", shape=3) for i in range(6)] for _ in range(2))
    for each in together + alone:
        each.initialize("ones")
    trainer, own = gluon.Trainer(together, "adam"), [gluon.Trainer([p], "adam") for p in alone]
    rng = np.random.default_rng(0)
    for step in range(120):
        chosen = rng.permutation(6)[:3] if step < 40 else [0, 2, 5]  # which then settles
        with mx.autograd.record():
            loss = sum(
                (group[i].data() * (i - step)).sum() for group in (together, alone) for i in chosen
            )
        loss.backward()
        trainer.step(1, ignore_stale_grad=True)
        for i in chosen:
            own[i].step(1)
    for a, b in zip(together, alone, strict=True):
        np.testing.assert_array_equal(a.data().asnumpy(), b.data().asnumpy())
    assert len(trainer.optimizer._programs) <= 4
