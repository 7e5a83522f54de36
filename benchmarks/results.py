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
#: Timed against PyTorch alone.
ADDED = ["mobilenet_train", "mobilenet_infer", "yolo_infer", "lstm_layer", "embedding"]
ADDED += ["odd_sizes", "lenet_epoch"]
#: column: (package, script, mode)
COLUMNS = {
    "mx-hybrid": ("mxnet", "bench_gluon.py", "hybrid"),
    "mx-eager": ("mxnet", "bench_gluon.py", "eager"),
    "torch": ("torch", "bench_torch.py", "eager"),
    "torch-comp": ("torch", "bench_torch.py", "compile"),
    "jax": ("jax", "bench_jax.py", "jit"),
    "th-hybrid": ("tinyhybrid", "bench_gluon.py", "hybrid"),
    "th-eager": ("tinyhybrid", "bench_gluon.py", "eager"),
}
TOLERANCES = (1e-3, 3e-2)  # for the two numbers of "check"; see common.measure


def is_ours(column):
    return COLUMNS[column][0] == "tinyhybrid"


def faults(row):
    """Yield (column, reason) for cells that failed or disagree with the first peer."""
    checks = [cell.get("check") for column, cell in row.items() if cell and not is_ours(column)]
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


def mean_ratio(rows, key, eager=False):
    """Over the core models that were run. None if tinyhybrid got one of them wrong."""
    models = [rows[name] for name in MODELS if name in rows]
    ratios = [ratio(row, key, eager) for row in models]
    wrong = any(is_ours(column) for row in models for column, _ in faults(row))
    return statistics.geometric_mean(ratios) if ratios and all(ratios) and not wrong else None


def figure(value):
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
