"""The workloads, the frameworks, and the ratios that follow from a row of results."""

import math
import statistics

#: Timed in every framework.
MODELS = [
    "tiny_mlp",
    "mlp",
    "lenet",
    "resnet_train",
    "lstm",
    "transformer",
    "resnet_infer",
    "chain",
]
CORE = [*MODELS, "op", "import"]
OTHER_SIZES = [f"{name}_other" for name in MODELS]
#: Timed against PyTorch, and the runtimes if there is no training.
ADDED = ["mobilenet_train", "mobilenet_infer", "yolo_infer", "lstm_layer", "embedding", "odd_sizes"]
#: Timed against PyTorch, once and as a whole.
PROGRAMS = ["tour", "lenet_epoch", "lenet_augmented", "adam_changing"]
#: Timed in tinyhybrid alone, at each instruction set.
LEVELS = [f"{name}_levels" for name in MODELS]
#: column: (package, script, mode)
COLUMNS = {
    "mx-hybrid": ("mxnet", "bench_gluon.py", "hybrid"),
    "mx-eager": ("mxnet", "bench_gluon.py", "eager"),
    "torch": ("torch", "bench_torch.py", "eager"),
    "torch-comp": ("torch", "bench_torch.py", "compile"),
    "jax": ("jax", "bench_jax.py", "jit"),
    "onnxruntime": ("onnxruntime", "bench_onnx.py", "runtime"),
    "openvino": ("openvino", "bench_onnx.py", "runtime"),
    "th-hybrid": ("tinyhybrid", "bench_gluon.py", "hybrid"),
    "th-eager": ("tinyhybrid", "bench_gluon.py", "eager"),
}
#: The columns of `LEVELS`, which are values of TINYHYBRID_KERNELS.
INSTRUCTION_SETS = {"baseline": "Baseline (SSE2 or NEON)", "avx2": "AVX2", "avx512": "AVX-512"}
COLUMNS |= dict.fromkeys(INSTRUCTION_SETS, COLUMNS["th-hybrid"])
TOLERANCES = (1e-3, 3e-2)  # for the two numbers of "check"; see common.measure


def is_ours(column):
    return COLUMNS[column][0] == "tinyhybrid"


def faults(row):
    """Yield (column, reason) for cells that failed or disagree with the first, a peer's if any."""
    checks = [row[column].get("check") for column in sorted(row, key=is_ours) if row[column]]
    expected = checks[0] if checks else None
    for column, cell in row.items():
        if cell is None:
            yield column, "failed"
        elif expected and not all(
            math.isclose(got, want, rel_tol=tolerance)
            for got, want, tolerance in zip(cell["check"], expected, TOLERANCES, strict=False)
        ):
            yield column, f"computed {cell['check']}, expected {expected}"


def ratio(row, key, eager=False):
    """tinyhybrid over the best peer: hybridized against all, or eager against eager."""
    row = {c: cell or {} for c, cell in row.items() if not eager or COLUMNS[c][2] == "eager"}
    ours = next((cell.get(key) for c, cell in row.items() if is_ours(c)), None)
    peers = [cell[key] for c, cell in row.items() if key in cell and not is_ours(c)]
    return ours / min(peers) if ours and peers else None


def mean_ratio(rows, key, eager=False, names=MODELS):
    """Over those of the models that were run. None if tinyhybrid got one of them wrong."""
    models = [rows[name] for name in names if name in rows]
    ratios = [ratio(row, key, eager) for row in models]
    wrong = any(is_ours(column) for row in models for column, _ in faults(row))
    return statistics.geometric_mean(ratios) if ratios and all(ratios) and not wrong else None


def floor(limit):
    """The least time of a step in ms, and what sets it, from one result of limits.py."""
    arithmetic = 1e3 * limit["operations"] / limit["operations_per_second"]
    memory = 1e3 * limit["bytes"] / limit["bytes_per_second"]
    return max((arithmetic, "arithmetic"), (memory, "bandwidth"))


def figure(value):
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
