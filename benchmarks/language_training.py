"""What training a language model costs: `python benchmarks/language_training.py scratch|lora`.

`scratch` trains a small GPT on the shipped text. `lora [float32|bfloat16|int8]` fine-tunes
SmolLM2-135M on it, which downloads 270 MB once. Peak memory is that of the whole process.
"""

import argparse
import resource
import sys
import time

import numpy

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, np
from tinyhybrid.gluon.model_zoo import language

TEXT = " ".join(mx.datasets.constitution().split())
loss = gluon.loss.SoftmaxCrossEntropyLoss()


def train(model, steps, batch_size, length, learning_rate):
    ids = numpy.array(model.tokenizer.encode(TEXT).ids)
    training, held_out = ids[: -len(ids) // 10], ids[-len(ids) // 10 :]
    test = np.array(
        held_out[: len(held_out) // (length + 1) * (length + 1)].reshape(-1, length + 1)
    )

    def held_out_loss():
        parts = [test[i : i + batch_size] for i in range(0, len(test), batch_size)]
        return sum(float(loss(model(x[:, :-1]), x[:, 1:]).sum()) for x in parts) / len(test)

    model.hybridize()
    random, before = numpy.random.default_rng(0), held_out_loss()
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": learning_rate})
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(steps):
        starts = random.integers(len(training) - length, size=(batch_size, 1))
        x = np.array(training[starts + numpy.arange(length + 1)])
        with autograd.record():
            losses = loss(model(x[:, :-1]), x[:, 1:])
        losses.backward()
        trainer.step(batch_size)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    learning = {p for p in model.collect_params().values() if p.grad_req != "null"}
    print(f"{sum(p.data().size for p in learning):,} numbers learn")
    print(f"{steps} steps of {batch_size} x {length} tokens: {wall:.1f} s, {cpu:.1f} s of CPU")
    print(f"held-out loss: {before:.2f} -> {held_out_loss():.2f} nats a token")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f} GB")
    print(model.generate("The Congress shall", 40, temperature=0.6, seed=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["scratch", "lora"])
    parser.add_argument("weights", nargs="?", default="float32")
    options = parser.parse_args()
    mx.random.seed(0)
    if options.kind == "scratch":
        tokenizer = language.CharacterTokenizer(TEXT)
        model = language.GPT2(tokenizer.get_vocab_size(), 64, width=96, layers=2, heads=4)
        model.tokenizer = tokenizer
        model.initialize(mx.init.Normal(0.05))
        train(model, steps=1000, batch_size=16, length=64, learning_rate=0.003)
    else:
        model = language.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", options.weights)
        language.add_lora(model, rank=8)
        train(model, steps=6, batch_size=4, length=128, learning_rate=0.001)


if __name__ == "__main__":
    main()
