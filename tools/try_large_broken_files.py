"""Give each reader the broken files that cost it most, and measure the refusal. Needs Linux.

    python tools/try_large_broken_files.py [part of a case's name]

Each must be refused by name, within 2 s of CPU and 500 MB. Most are at a limit, and damaged at
the very end.
"""

from __future__ import annotations

import gzip
import io
import json
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tinyhybrid._files import list_format, numpy_files, pictures, reader, safetensors
from tinyhybrid._files.arrays import save_arrays
from tinyhybrid._mxnet.symbol_format import read as symbol_read

MEASURE = """
import re, sys, time
import tinyhybrid as mx
from tinyhybrid._files.idx import load_idx as idx
net = mx.gluon.nn.Dense(1, in_units=1)
net.initialize()
arrays, symbol, block, image = mx.nd.load, mx.sym.load, net.load_parameters, mx.image.imread
trainer = mx.gluon.Trainer(net.collect_params(), "sgd").load_states
start, message = time.process_time(), "ACCEPTED"
try:
    globals()[sys.argv[1]](sys.argv[2])
except mx.MXNetError as error:
    message = " ".join(str(error).split())
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.process_time() - start, int(peak) / 1000, message)
"""
MOST, MEMBERS, NODES = reader.MOST_ARRAYS, numpy_files.MOST_MEMBERS, symbol_read.MOST_NODES
GIGABYTE = 1 << 30


def record(*shape: int) -> bytes:
    return struct.pack(f"<I2i{len(shape)}q3i", 0xF993FAC9, 0, len(shape), *shape, 1, 0, 3)


def sparse(row: int) -> bytes:
    return struct.pack("<I2iqiq5iqBq", 0xF993FAC9, 1, 1, 1, 1, 2, 1, 0, 3, 6, 1, 1, 7, row)


def listed(records: list[bytes], names: Iterable[Any]) -> bytes:
    texts = [struct.pack("<Q", len(str(name))) + str(name).encode() for name in names]
    start = struct.pack("<3Q", 0x112, 0, len(records))
    return b"".join([start, *records, struct.pack("<Q", len(texts)), *texts])


def npy(shape: Any, padding: str = "", descr: str = "|u1") -> bytes:
    text = f"{{'descr': '{descr}', 'fortran_order': False, {padding}'shape': {shape}, }}\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode()


def zipped(members: Iterable[bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.npy", member)
    return stream.getvalue()


def long_directory(count: int) -> bytes:
    """Its last record claims one member."""
    data = zipped([b""])
    entry = data[data.index(b"PK\1\2") : -22]
    return b"PK" + entry * count + data[-22:-10] + struct.pack("<2IH", len(entry) * count, 2, 0)


def with_header(header: Any) -> bytes:
    text = (
        header if isinstance(header, str) else json.dumps(header, separators=(",", ":"))
    ).encode()
    return struct.pack("<Q", len(text)) + text


def tensor(begin: int, size: int) -> dict[str, Any]:
    return {"dtype": "U8", "shape": [size], "data_offsets": [begin, begin + size]}


def graph(nodes: Iterable[dict[str, Any]], output: int = 9) -> bytes:
    """By default, the output is one that the last node lacks."""
    entries: list[Any] = [{"op": "null", "name": "x", "inputs": []}]
    entries += [{"name": "n", "inputs": [[0, 0]], **node} for node in nodes]
    return json.dumps({"nodes": entries, "heads": [[len(entries) - 1, output]]}).encode()


def branch() -> dict[str, Any]:
    places = dict.fromkeys(["cond_input_locs", "then_input_locs", "else_input_locs"], "[0]")
    return {"op": "_cond", "attrs": places, "subgraphs": [json.loads(graph([], 0))] * 3}


def png(side: int) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    rows = zlib.compress(bytes((3 * side + 1) * side), 1)
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + rows)[:-2000]


def states(description: bytes) -> bytes:
    with tempfile.NamedTemporaryFile() as file:
        save_arrays(file.name, {"trainer.json": np.frombuffer(description, np.uint8)})
        return Path(file.name).read_bytes()


def many_states() -> bytes:
    known = {"version": 1, "optimizer": "SGD", "parameters": 2, "settings": {}, "counts": []}
    return states(json.dumps({**known, "states": [0] * 900_000 + [2]}).encode())


IDX = struct.pack(">2I", 0x801, 1) + b"\7"
NORM = {"op": "BatchNorm", "param": {}, "inputs": [[0, 0]] * 3}
#: By "reader: case", the file's bytes. A number stands for that many zeros.
CASES: dict[str, Callable[[], Any]] = {
    "arrays: many": lambda: listed([record(1) + b"\7"] * MOST, range(MOST))[:-1],
    "arrays: many axes": lambda: listed([record(*[1] * 31, 0)] * MOST, range(MOST))[:-1],
    "arrays: many shapes": lambda: listed([record(0, n) for n in range(MOST)], range(MOST))[:-1],
    "arrays: one name": lambda: listed([record(0)] * (MOST - 1) + [record(0, 1)], "x" * MOST),
    "arrays: sparse": lambda: listed([sparse(0)] * (list_format.MOST_SPARSE - 1) + [sparse(2)], ""),
    "arrays: too many sparse": lambda: listed([sparse(0)] * (MOST - 1) + [sparse(2)], ""),
    "arrays: a gigabyte": lambda: [listed([record(GIGABYTE)], "")[:-8], GIGABYTE],
    "arrays: a long name": lambda: [
        listed([record(0)], "x")[:-9] + struct.pack("<Q", GIGABYTE) + b"\xff",
        GIGABYTE,
    ],
    "arrays: npy header": lambda: [b"\x93NUMPY\2\0" + struct.pack("<I", GIGABYTE), GIGABYTE],
    "arrays: zip members": lambda: zipped([*[npy((0, n)) for n in range(MEMBERS - 1)], b""]),
    "arrays: zip of 200,000": lambda: zipped([npy((0,))] * 199_999 + [b""]),
    "arrays: zip directory": lambda: long_directory(2_000_000),
    "arrays: zip directory at the limit": lambda: long_directory(numpy_files.MOST_DIRECTORY // 51),
    "arrays: zip headers": lambda: zipped(
        [*[npy((0, n), "'shape': 0, " * 700) for n in range(MEMBERS - 1)], b""]
    ),
    "arrays: zip headers at the limit": lambda: zipped(
        [*[npy((0, n), f"'shape': ({'1,' * 85}), ") for n in range(MEMBERS - 1)], b""]
    ),
    "arrays: zip headers of Python 2": lambda: zipped(
        [*[npy(f"(0L, {n}L)", f"'shape': ({'1,' * 85}), ") for n in range(MEMBERS - 1)], b""]
    ),
    "arrays: npy gigabyte": lambda: [npy((GIGABYTE + 1,)), GIGABYTE],
    "arrays: zip of booleans": lambda: zipped(
        [npy((255 << 20,), "", "|b1") + bytes(255 << 20), b""]
    ),
    "arrays: zip of 600 MB": lambda: zipped(
        [*[npy((20 << 20,)) + np.random.bytes(200_000).ljust(20 << 20)] * 30, b""]
    ),
    "arrays: safetensors": lambda: [
        with_header({n: tensor(n, 1) for n in range(safetensors.MOST_TENSORS)}),
        safetensors.MOST_TENSORS - 1,
    ],
    "arrays: safetensors lists": lambda: with_header('{"a":[' + "[]," * 5_000_000 + "0]}"),
    "arrays: safetensors nested": lambda: with_header('{"a":[' + "[0]," * 499_000 + "0]}"),
    "arrays: safetensors gigabyte": lambda: [
        with_header({"a": tensor(0, GIGABYTE), "b": tensor(GIGABYTE, 1)}),
        GIGABYTE,
    ],
    "block: other names": lambda: listed([record(0)] * 20_000, range(20_000)),
    "trainer: lists": lambda: states(b"[" + b"[]," * 20_000_000),
    "trainer: states": many_states,
    "symbol: nodes": lambda: graph([{"op": "relu"}] * (NODES - 1)),
    "symbol: old norms": lambda: graph([NORM] * (NODES - 1)),
    "symbol: branches": lambda: graph([branch()] * (NODES // 4 - 1)),
    "symbol: inputs": lambda: graph([{"op": "add_n", "inputs": [[0, 0]] * 330_000}]),
    "symbol: branch inputs": lambda: graph(
        [{**branch(), "attrs": {**branch()["attrs"], "cond_input_locs": str([0] * 900_000)}}]
    ),
    "symbol: notes": lambda: graph(
        [{"op": "relu", "attrs": {f"__{n}__": "" for n in range(11)}}] * (NODES - 1)
    ),
    "symbol: settings": lambda: graph(
        {"op": "tile", "attrs": {"reps": str([n] * 2)}} for n in range(NODES - 1)
    ),
    "symbol: objects": lambda: b"[" + b'{"":0},' * 499_000,
    "idx: members": lambda: gzip.compress(IDX) + gzip.compress(b"") * 1_000_000 + b"?",
    "idx: padding": lambda: [gzip.compress(IDX), 50_000_000, b"?"],
    "idx: a gigabyte": lambda: [struct.pack(">2I", 0x801, GIGABYTE), GIGABYTE + 1],
    "idx: 255 MiB": lambda: gzip.compress(
        IDX[:4] + struct.pack(">I", 255 << 20) + bytes(255 << 20), 1
    )[:-9],
    "image: at the limit": lambda: png(int(pictures.MOST_PIXELS**0.5)),
    "image: past the limit": lambda: png(13_000),
}


def write(path: Path, parts: Any) -> None:
    with path.open("wb") as file:
        for part in parts if isinstance(parts, list) else [parts]:
            file.seek(part, io.SEEK_CUR) if isinstance(part, int) else file.write(part)
        file.truncate()


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "broken")
        for name in [name for name in CASES if all(word in name for word in sys.argv[1:])]:
            write(path, CASES[name]())
            command = [sys.executable, "-Wignore", "-c", MEASURE, name.partition(":")[0], str(path)]
            seconds, megabytes, message = subprocess.check_output(command, text=True).split(" ", 2)
            kept = float(seconds) < 2 and float(megabytes) < 500 and str(path) in message
            missed += not kept
            cause = message.rpartition(str(path))[2].strip(": \n")[:70]
            figures = f"{float(seconds):5.2f} s {float(megabytes):4.0f} MB"
            print(f"{'ok' if kept else 'MISSED':6} {figures}  {name}: {cause}", flush=True)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
