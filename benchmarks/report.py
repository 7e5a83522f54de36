"""Write the results of compare.py into docs/performance.md, and draw its chart."""

import argparse
import json
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from results import (
    ADDED,
    CORE,
    INSTRUCTION_SETS,
    LEVELS,
    MODELS,
    OTHER_SIZES,
    PROGRAMS,
    faults,
    figure,
    floor,
    is_ours,
    mean_ratio,
    ratio,
)

START, END = "<!-- results -->", "<!-- end of results -->"
TITLES = {"mx-hybrid": "MXNet hybridized", "mx-eager": "MXNet eager", "torch": "PyTorch"}
TITLES |= {"torch-comp": "`torch.compile`", "jax": "JAX"}
TITLES |= {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
TITLES |= {"th-hybrid": "tinyhybrid hybridized", "th-eager": "tinyhybrid eager"}


def table(header, lines):
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def value(row, column, key):
    return (row.get(column) or {}).get(key)


def times(rows, stat):
    columns = [column for column in TITLES if any(column in row for row in rows.values())]
    lines = []
    for name, row in rows.items():
        cells = [value(row, column, stat) for column in columns]
        ratios = f"**{figure(ratio(row, stat))}**", figure(ratio(row, stat, eager=True))
        title = f"`{name.removesuffix('_other')}`" + " (µs)" * (name == "op")
        lines.append([title, *map(figure, cells), *ratios])
    return table(["ms", *map(TITLES.get, columns), "Ratio", "Eager ratio"], lines)


def costs(rows):
    lines = []
    for name, row in rows.items():
        peers = [cell["rss"] for column, cell in row.items() if cell and not is_ours(column)]
        cells = [value(row, "th-hybrid", "first"), value(row, "jax", "first")]
        cells += [value(row, "th-hybrid", "rss"), min(peers, default=None)]
        lines.append([f"`{name}`", *map(figure, cells)])
    return table(["", "First call, ms", "JAX's", "Peak memory, MB", "Best peer's"], lines)


def floors(rows, stat, limits):
    lines = []
    for name, limit in limits.items():
        if ms := value(rows.get(name, {}), "th-hybrid", stat):
            least, cause = floor(limit)
            arithmetic = limit["operations"] / 1e9, limit["operations_per_second"] / 1e9
            memory = limit["bytes"] / 1e6, limit["bytes_per_second"] / 1e9
            cells = *map(figure, (*arithmetic, *memory, least)), cause, f"**{figure(ms / least)}**"
            lines.append([f"`{name}`", *cells])
    header = ["", "GFLOP", "Peak GFLOP/s", "MB", "Peak GB/s", "Floor, ms", "Set by"]
    return table([*header, "Hybridized step over floor"], lines)


def instruction_sets(rows, stat):
    columns = [each for each in INSTRUCTION_SETS if any(each in row for row in rows.values())]
    lines = [
        [f"`{name.removesuffix('_levels')}`", *[figure(value(row, c, stat)) for c in columns]]
        for name, row in rows.items()
    ]
    return table(["Hybridized, ms", *map(INSTRUCTION_SETS.get, columns)], lines)


def means(rows, stat, names):
    if mean := mean_ratio(rows, stat, names=names):
        eager = mean_ratio(rows, stat, eager=True, names=names)
        yield (
            f"Over the {len(set(names) & set(rows))} models, the geometric mean of the ratio is "
            f"**{figure(mean)}**, and of the eager ratio {figure(eager)}."
        )


def draw(rows, stat, path):
    chart = Figure(figsize=(7.5, 1.2 + 0.36 * len(rows)), layout="constrained")
    axes = chart.subplots()
    kinds = [
        (-0.2, "#1f6fb2", "hybridized / best peer"),
        (0.2, "#e8a04c", "eager / best eager peer"),
    ]
    for eager, (shift, colour, label) in enumerate(kinds):
        ratios = [ratio(row, stat, eager) for row in rows.values()]
        shown = {at + shift: each for at, each in enumerate(ratios) if each}
        bars = axes.barh(list(shown), list(shown.values()), 0.38, color=colour, label=label)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="0.3", linewidth=1, linestyle="--", zorder=0)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel="tinyhybrid's time over the peer's (shorter is faster)")
    axes.margins(x=0.08, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=2, frameon=False)
    with rc_context({"svg.hashsalt": "tinyhybrid"}):  # the same results give the same file
        chart.savefig(path, metadata={"Date": None})


def paragraphs(results, chart):
    setting, rows = results["setting"], results["rows"]
    stat = setting["stat"]

    def among(names):
        return {name: rows[name] for name in names if name in rows}

    versions = ", ".join(f"{name} {version}" for name, version in setting["versions"].items())
    yield (
        f"Measured on {setting['threads']} core(s) of an {setting['processor']} under "
        f"{setting['system']}, with {versions}. tinyhybrid used its "
        f"{INSTRUCTION_SETS[setting['kernels']]} kernels. "
        f"Times are the {'least' if stat == 'min' else stat} of each cell's calls."
    )
    draw(among(CORE + ADDED + PROGRAMS), stat, chart)
    yield f"![The ratios of the tables below, as bars]({chart.name})"
    yield times(among(CORE), stat)
    yield from means(rows, stat, MODELS)
    for name, row in rows.items():
        for column, reason in faults(row):
            yield f"On `{name}`, {(TITLES | INSTRUCTION_SETS)[column]} {reason}."
    if others := among(OTHER_SIZES):
        yield "### At other sizes"
        yield "The models at [untuned sizes](#method), in one round and without `torch.compile`."
        yield times(others, stat)
        yield from means(rows, stat, OTHER_SIZES)
    for title, names in ("More models", ADDED), ("Ordinary programs", PROGRAMS):
        if among(names):
            yield f"### {title}"
            yield times(among(names), stat)
    yield "### First call and memory"
    yield costs(among(MODELS + ADDED))
    for column, cell in rows.get("memory", {}).items():
        if cell:
            first, *_, last = cell["sizes"]
            yield f"{TITLES[column]} held {first:.1f} MB at step 1,000 and {last:.1f} at 10,000."
    if results["limits"]:
        yield "### Distance to the floor"
        yield (
            "The floor is the longer of two times: a step's textbook arithmetic, and the bytes "
            "it must move, each at the peak that a small loop reached in the same run. "
            "Winograd's method multiplies less than the textbook, so a ResNet can go below it."
        )
        yield floors(rows, stat, results["limits"])
    if levels := among(LEVELS):
        yield "### Instruction sets"
        yield "The same processor, held to each set by `TINYHYBRID_KERNELS`, in one round."
        yield instruction_sets(levels, stat)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="written by compare.py --json")
    default = Path(__file__).parents[1] / "docs" / "performance.md"
    parser.add_argument("--page", type=Path, default=default)
    options = parser.parse_args()
    results, page = json.loads(options.json.read_text()), options.page.read_text("utf-8")
    if START not in page or END not in page:
        parser.error(f"{options.page} needs the lines {START} and {END}")
    chart = options.page.with_suffix(".svg")
    middle = paragraphs(results, chart)
    parts = page.partition(START)[0] + START, *middle, END + page.partition(END)[2]
    options.page.write_text("\n\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
