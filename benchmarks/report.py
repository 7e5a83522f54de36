"""Write the results of compare.py into docs/performance.md, and draw its chart."""

import argparse
import json
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from results import ADDED, CORE, MODELS, faults, figure, is_ours, mean_ratio, ratio

START, END = "<!-- results -->", "<!-- end of results -->"
TITLES = {"mx-hybrid": "MXNet hybridized", "mx-eager": "MXNet eager", "torch": "PyTorch"}
TITLES |= {"torch-comp": "`torch.compile`", "jax": "JAX"}
TITLES |= {"th-hybrid": "tinyhybrid hybridized", "th-eager": "tinyhybrid eager"}
#: The arithmetic of one step by the textbook method, in GFLOP.
WORK = {"mlp": 0.21, "lenet": 0.29, "resnet_train": 106.5, "lstm": 2.07, "transformer": 5.03}
WORK |= {"resnet_infer": 3.63}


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
        lines.append([f"`{name}`" + " (µs)" * (name == "op"), *map(figure, cells), *ratios])
    return table(["ms", *map(TITLES.get, columns), "Ratio", "Eager ratio"], lines)


def costs(rows):
    lines = []
    for name, row in rows.items():
        peers = [cell["rss"] for column, cell in row.items() if cell and not is_ours(column)]
        cells = [value(row, "th-hybrid", "first"), value(row, "jax", "first")]
        cells += [value(row, "th-hybrid", "rss"), min(peers, default=None)]
        lines.append([f"`{name}`", *map(figure, cells)])
    return table(["", "First call, ms", "JAX's", "Peak memory, MB", "Best peer's"], lines)


def floors(rows, stat, peak):
    lines = []
    for name, work in WORK.items():
        if ms := value(rows.get(name, {}), "th-hybrid", stat):
            floor = 1e3 * work / peak
            lines.append([f"`{name}`", *map(figure, (work, floor, ms / floor))])
    return table(["", "GFLOP", "Floor, ms", "Hybridized step over floor"], lines)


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


def paragraphs(setting, rows, chart, peak):
    stat = setting["stat"]
    timed = {name: rows[name] for name in CORE + ADDED if name in rows}
    versions = ", ".join(f"{name} {version}" for name, version in setting["versions"].items())
    yield (
        f"Measured on {setting['threads']} core(s) of an {setting['processor']} processor under "
        f"{setting['system']}, with {versions}. "
        f"Times are the {'least' if stat == 'min' else stat} of each cell's calls."
    )
    draw(timed, stat, chart)
    yield f"![The ratios of the table below, as bars]({chart.name})"
    yield times(timed, stat)
    if mean := mean_ratio(rows, stat):
        yield (
            f"Over the {len(set(MODELS) & set(rows))} models timed in every framework, the "
            f"geometric mean of the ratio is **{figure(mean)}**, and of the eager ratio "
            f"{figure(mean_ratio(rows, stat, eager=True))}."
        )
    for name, row in rows.items():
        for column, reason in faults(row):
            yield f"On `{name}`, {TITLES[column]} {reason}."
    yield "### First call and memory"
    yield costs({name: row for name, row in timed.items() if "th-hybrid" in row})
    for column, cell in rows.get("memory", {}).items():
        if cell:
            first, *_, last = cell["sizes"]
            yield f"{TITLES[column]} held {first:.1f} MB at step 1,000 and {last:.1f} at 10,000."
    if peak:
        yield "### Distance to the floor"
        yield (
            f"The floor is a step's textbook arithmetic at these cores' peak of {peak:g} GFLOP/s. "
            "Winograd's method multiplies less than the textbook, so a ResNet can go below it."
        )
        yield floors(rows, stat, peak)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="written by compare.py --json")
    parser.add_argument("--peak", type=float, metavar="GFLOPS", help="of all the cores; for floors")
    default = Path(__file__).parents[1] / "docs" / "performance.md"
    parser.add_argument("--page", type=Path, default=default)
    options = parser.parse_args()
    results, page = json.loads(options.json.read_text()), options.page.read_text("utf-8")
    if START not in page or END not in page:
        parser.error(f"{options.page} needs the lines {START} and {END}")
    chart = options.page.with_suffix(".svg")
    middle = paragraphs(results["setting"], results["rows"], chart, options.peak)
    parts = page.partition(START)[0] + START, *middle, END + page.partition(END)[2]
    options.page.write_text("\n\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
