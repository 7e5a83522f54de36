// The gradient comparison.
import { picture } from "./chart.js";
import { selectableRows } from "./table.js";
import {
  Refusal,
  defineView,
  facts,
  fill,
  h,
  keysButton,
  number,
  sourceLine,
  tabs,
} from "./view.js";

const MEANINGS = {
  inherited: "Its gradient comes through a backward pass that is wrong.",
  inconclusive: "Its gradient comes through a backward pass that could not be measured.",
  "by design": "Its gradient comes through an operator that sets its own, on purpose.",
  "not checked": "There was nothing to compare it with.",
  rounding: "Every operator agrees on its own, so the difference is accumulated rounding.",
};

/** One gradient against the other. Where they agree, the points lie on the diagonal. */
function scatter([first, second], labels) {
  const pairs = first
    .map((x, i) => [Number(x), Number(second[i])])
    .filter((pair) => pair.every(Number.isFinite));
  const reach = 1.1 * Math.max(...pairs.flat().map(Math.abs), 1e-30);
  const [left, size] = [20, 170];
  const x = (value) => left + (size * (value / reach + 1)) / 2;
  const y = (value) => (size * (1 - value / reach)) / 2;
  return h(
    "svg.th-plot.th-scatter",
    { width: left + size + 60, height: size + 18, role: "img", "aria-label": "scatter plot" },
    h("rect.th-axis", { x: left, y: 0.5, width: size, height: size }),
    h("path.th-axis", {
      d: `M${left} ${size}l${size} ${-size}M${x(0)} 0v${size}M${left} ${y(0)}h${size}`,
    }),
    pairs.map(([a, b]) => h("circle", { cx: x(a), cy: y(b), r: pairs.length > 10 ? 2.2 : 4 })),
    h("text", { x: x(0), y: size + 14, "text-anchor": "middle" }, labels[0]),
    h(
      "text",
      { transform: `translate(12 ${y(0)})rotate(-90)`, "text-anchor": "middle" },
      labels[1],
    ),
    h("text", { x: left + size + 4, y: 10 }, number(reach)),
    h("text", { x: left + size + 4, y: size }, number(-reach)),
  );
}

export default defineView((view, data) => {
  let column = Math.max(
    data.columns.findIndex(([name]) => name === data.first?.[1]),
    0,
  );
  const pick = (id) => (view.select(id), describe(id));
  const rows = selectableRows(view, pick);

  const table = h(
    "table.th-table",
    h(
      "thead",
      h(
        "tr",
        h("th", "backward, from the top"),
        h("th", { colspan: 2 }, "norm (log scale)"),
        data.columns.map(([, title]) => h("th", title)),
      ),
    ),
    h(
      "tbody",
      data.rows.map((row) =>
        h(
          "tr",
          { "data-id": row.id, onclick: view.guarded(() => (rows.mark(row.id), pick(row.id))) },
          h(
            `td.${row.is_op ? "th-op" : "th-leaf"}`,
            h(row.is_op ? "b" : "span", row.name[0]),
            " ",
            h("span.th-muted", row.name[1]),
          ),
          h("td.th-length", h("", { style: `width:${row.share * 100}%` })),
          h("td", row.norm),
          row.cells.map(([status, text], i) =>
            h(`td.th-status.th-${status.replace(" ", "-")}`, { onclick: () => (column = i) }, text),
          ),
        ),
      ),
    ),
  );
  const charts = h(
    ".th-charts",
    {
      onclick: ({ target }) =>
        target.closest(".point") && view.select(target.closest(".point").dataset.id),
    },
    data.charts.map(picture),
  );

  async function describe(id) {
    const row = data.rows.find((each) => each.id === id);
    if (!row?.cells.length) {
      return fill(
        view.side,
        h(
          ".th-muted",
          "An operator's row checks its own backward pass, run alone. " +
            "A parameter's row checks its gradient in the whole network, link by link. The numbers are relative differences. Click one to see it.",
        ),
      );
    }
    const [[against, title], [status, text, note]] = [data.columns[column], row.cells[column]];
    const detail = h(".th-detail");
    const titles = data.columns.map(([, each]) => each);
    fill(
      view.side,
      h(".th-title", row.name[0], " ", h("span.th-muted", row.name[1])),
      row.source && sourceLine(...row.source),
      titles.length > 1 &&
        tabs(
          titles,
          title,
          view.guarded((name) => ((column = titles.indexOf(name)), describe(id))),
        ),
      h("", h(`b.th-${status.replace(" ", "-")}`, text), " ", note || MEANINGS[status]),
      detail,
    );
    try {
      const known = data.first?.[0] === id && data.first[1] === against && data.first[2];
      const { points, index, worst } = known || (await view.request("detail", { id, against }));
      const labels = against === "supplied" ? ["yours", "eager"] : ["eager", title];
      fill(
        detail,
        points && scatter(points, labels),
        index && worst[0] === worst[1]
          ? h(".th-muted", "They are equal, bit for bit.")
          : index
            ? facts([
                ["worst at", `[${index.join(", ")}]`],
                ...labels.map((label, i) => [label, number(worst[i])]),
                ["difference", number(worst[0] - worst[1])],
              ])
            : points && h(".th-muted", "Each point is the slope along one random direction."),
      );
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      fill(detail, h(".th-muted", error.message));
    }
  }

  function show(tab) {
    fill(view.main, tab === "Flow" ? charts : data.rows.length > 0 && table);
    view.side.hidden = tab === "Flow" || !data.rows.length;
  }

  function follow(id) {
    rows.mark(id);
    for (const point of charts.querySelectorAll(".point"))
      point.classList.toggle("selected", point.dataset.id === id);
    return describe(id);
  }

  const turn = (by) => (
    (column = (column + by + data.columns.length) % data.columns.length),
    describe(rows.current())
  );
  const opening = data.flow_first && data.charts.length ? "Flow" : "Compare";
  view.root.classList.add("th-gradients");
  fill(
    view.bar,
    data.charts.length > 0 && tabs(["Compare", "Flow"], opening, show),
    keysButton(view),
  );
  view.key("ArrowRight", "next column", () => turn(1));
  view.key("ArrowLeft", "previous column", () => turn(-1));
  view.onSelect(follow);
  show(opening);
  return follow(data.first?.[0] ?? view.selected);
});
