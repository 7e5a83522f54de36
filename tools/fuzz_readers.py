"""Feed a reader damaged input, guided by coverage. Needs `pip install atheris`.

    python tools/fuzz_readers.py parameters --seconds 600 [--seeds FOLDER]

A reader may succeed or raise one of our own errors. Anything else is a finding: its input and its
traceback are kept under `build/fuzz`, one of each kind, and the search goes on. So is an input that
takes more than 2 s of CPU. A crash, or an allocation past 500 MB, ends the search.
"""

from __future__ import annotations

import argparse
import gzip
import struct
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

import atheris
import numpy as np

with atheris.instrument_imports(include=["tinyhybrid"], exclude=["tinyhybrid._cpu"]):
    import tinyhybrid as mx
    from tinyhybrid._core.errors import Error
    from tinyhybrid._files import arrays, idx
    from tinyhybrid._mxnet.operators import OPERATORS
    from tinyhybrid._mxnet.symbol_format import read as symbol_read

ROOT = Path(__file__).resolve().parent.parent / "build" / "fuzz"
HOLD_CODE = {"_Function", *symbol_read.CONTROL}  # whose settings are never read from text
READABLE = [op for _, op in sorted(OPERATORS.items()) if op.name not in HOLD_CODE]
SETTINGS = [(op, name) for op in READABLE for name in op.attr_names]
WORDS = ["None", "True", "float16", "Ellipsis", "inf", "nan", "1e999", "-1", "128L", "(3, 3)"]
WORDS += ["[]", "((1,),)", "{}", "2147483648", "9223372036854775808", "1j", "b''", "'a'", "f4,f4"]


def parameters(data: bytes) -> None:
    mx.nd.load_frombuffer(data)


def symbol(data: bytes) -> None:
    mx.sym.load_json(data).list_arguments()


def attribute(data: bytes) -> None:
    """Two bytes choose a setting of an operator, and the rest is its text."""
    op, name = SETTINGS[int.from_bytes(data[:2], "little") % len(SETTINGS)]
    text = data[2:].decode(errors="replace")
    required = {key: "1" for key in op.attr_names if key not in op.defaults}
    symbol_read._Reader()._attributes(op, {**required, name: text})


def mnist(data: bytes) -> None:
    (ROOT / "input.idx").write_bytes(data)
    idx.load_idx(ROOT / "input.idx")


def seed_parameters(folder: Path) -> None:
    x = mx.nd.arange(6).reshape(2, 3)
    mx.nd.save(folder / "list", [x, x.astype("int8")])
    mx.nd.save(folder / "sparse", {"a": x.tostype("csr"), "b": x.tostype("row_sparse")})
    arrays.save_arrays(folder / "a.safetensors", {"a": x.asnumpy(), "b": np.array(True)})
    np.save(folder / "a.npy", x.asnumpy().T)
    np.savez(folder / "stored.npz", a=x.asnumpy())
    np.savez_compressed(folder / "deflated.npz", a=x.asnumpy())


def seed_symbol(folder: Path) -> None:
    x, F = mx.sym.var("x", shape=(2, 3), dtype="float32"), mx.sym
    graphs = [
        F.BatchNorm(F.Convolution(x, kernel=(3, 3), num_filter=2)),
        F.split(F.reshape(x + 1, (0, -1)), num_outputs=2),
        F.contrib.foreach(lambda item, state: (item * state, state + x), x, x)[0],
        F.contrib.cond(F.sum(x) > 0, lambda: x + 1, lambda: x * 2),
        F.contrib.while_loop(lambda i: i < 3, lambda i: (i, i + 1), x, max_iterations=3)[0],
        F.RNN(x, state_size=2, num_layers=1, mode="lstm", state_outputs=True),
    ]
    for number, graph in enumerate(graphs):
        (folder / f"{number}.json").write_text("".join(graph.tojson().split()))


def seed_attribute(folder: Path) -> None:
    for number in range(0, len(SETTINGS), 3):
        text = WORDS[number % len(WORDS)]
        (folder / str(number)).write_bytes(struct.pack("<H", number) + text.encode())


def seed_mnist(folder: Path) -> None:
    data = struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(8))
    (folder / "plain").write_bytes(data)
    (folder / "zipped").write_bytes(gzip.compress(data))


READERS: dict[str, Any] = {
    "parameters": (parameters, seed_parameters),
    "symbol": (symbol, seed_symbol),
    "attribute": (attribute, seed_attribute),
    "idx": (mnist, seed_mnist),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seeds", nargs="*", default=[], help="folders of further examples")
    options = parser.parse_args()
    read, seed = READERS[options.reader]
    folder = ROOT / options.reader
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    seed(folder / "corpus")
    words = [*WORDS, *(OPERATORS if read is symbol else ())]
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    warnings.simplefilter("ignore")

    def keep(kind: str, data: bytes, explanation: str) -> None:
        if not (folder / kind).exists():
            (folder / kind).write_bytes(data)
            (folder / f"{kind}.txt").write_text(explanation)
            print("FINDING", folder / kind, flush=True)

    def attempt(data: bytes) -> None:
        start = time.process_time()
        try:
            read(data)
        except Error as error:
            str(error)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            keep(
                f"{type(error).__name__}-{place.name}-{place.lineno}", data, traceback.format_exc()
            )
        if (seconds := time.process_time() - start) > 2:
            keep("slow", data, f"{seconds:.1f} s")

    flags = {
        "max_total_time": options.seconds,
        "max_len": 8192,
        "malloc_limit_mb": 500,
        "rss_limit_mb": 1500,
        "dict": folder / "words",
        "artifact_prefix": f"{folder}/",
        "print_final_stats": 1,
    }
    arguments = [f"-{name}={value}" for name, value in flags.items()]
    atheris.Setup([sys.argv[0], *arguments, str(folder / "corpus"), *options.seeds], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
