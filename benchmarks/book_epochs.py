"""One epoch of three models of "Dive into Deep Learning", through its own library, not hybridized.

    python benchmarks/book_epochs.py MXNET_PYTHON

Both interpreters need `pip install --no-deps d2l`, and pandas, matplotlib, IPython and requests.
Fashion-MNIST comes from Debian's package. The language model reads this project's licence, repeated
to the length that the book uses. Plotting is switched off on both sides.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

MODELS = ("softmax", "lenet", "gru")
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def train(model_name: str) -> dict[str, float]:
    import gzip

    import numpy
    from d2l import mxnet as d2l
    from mxnet import gluon, np, npx

    npx.set_np()
    losses: list[float] = []

    def note(board: object, x: object, y: float, label: str, every_n: int = 1) -> None:
        if label in ("val_loss", "val_ppl"):
            losses.append(float(y))

    def read_local_copy(dataset: gluon.data.Dataset) -> None:
        """MXNet would refuse Debian's files, whose checksums differ from its own."""
        part = "train" if dataset._train else "t10k"
        images, labels = (
            numpy.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), "uint8")
            for name in (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz")
        )
        dataset._data = np.array(images[16:].reshape(-1, 28, 28, 1), dtype="uint8")
        dataset._label = np.array(labels[8:], dtype="int32")

    d2l.ProgressBoard.draw = note
    if gluon.__name__.startswith("mxnet"):
        gluon.data.vision.FashionMNIST._get_data = read_local_copy
    if model_name == "gru":
        text = (Path(__file__).parents[1] / "LICENSE").read_text() * 2
        d2l.TimeMachine._download = lambda self: text
        data = d2l.TimeMachine(batch_size=1024, num_steps=32)
        model = d2l.RNNLM(d2l.GRU(32, num_layers=1), len(data.vocab), lr=4)
    elif model_name == "lenet":
        data, model = d2l.FashionMNIST(batch_size=128), d2l.LeNet(lr=0.1)
    else:
        data, model = d2l.FashionMNIST(batch_size=256), d2l.SoftmaxRegression(10, lr=0.1)
    start = time.perf_counter()
    d2l.Trainer(max_epochs=1, gradient_clip_val=int(model_name == "gru")).fit(model, data)
    npx.waitall()
    return {"seconds": time.perf_counter() - start, "loss": sum(losses) / len(losses)}


def main(mxnet_python: str) -> None:
    threads = {"OMP_NUM_THREADS": str(os.cpu_count())}  # left alone, MXNet uses half the cores
    print("| Model | tinyhybrid (s) | MXNet (s) | Ratio | Validation loss, ours and MXNet's |")
    print("|---|---|---|---|---|")
    for name in MODELS:
        ours, theirs = (
            json.loads(
                subprocess.check_output(
                    [*python, __file__, "--train", name], env={**os.environ, **threads}
                ).splitlines()[-1]
            )
            for python in ([sys.executable, "-m", "tinyhybrid"], [mxnet_python])
        )
        seconds = f"{ours['seconds']:.2f} | {theirs['seconds']:.2f}"
        ratio, losses = (
            ours["seconds"] / theirs["seconds"],
            f"{ours['loss']:.2f}, {theirs['loss']:.2f}",
        )
        print(f"| {name} | {seconds} | {ratio:.2f} | {losses} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(train(sys.argv[2])))
    else:
        main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
