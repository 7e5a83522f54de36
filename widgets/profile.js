// The profile.
import { picture, seconds } from "./chart.js";
import { selectableRows } from "./table.js";
import { defineView, fill, h, keysButton, tabs } from "./view.js";

const MODES = { eager: "eager", hybrid: "hybridized" };
const HINT = "Point at a kernel to see what it is, and what it replaced.";

export default defineView((view, data) => {
  if (!data.svg) return (view.body.hidden = true);
  const kernels = data.rows.map(([node, mode, phase, calls, time, fused, names]) => ({
    node,
    mode,
    phase,
    calls,
    time,
    fused,
    names,
  }));
  const [svg, readout] = [picture(data.svg), h(".th-readout", HINT)];
  let [group, order] = ["layer", "eager"];
  const entryOf = (name) => data.tables[group].find((entry) => entry.name === name);
  const light = (test) =>
    svg
      .querySelectorAll(".kernel")
      .forEach((each) => each.classList.toggle("lit", test(kernels[each.dataset.row])));
  const lightRow = (name) => light((kernel) => Boolean(entryOf(name)?.nodes.includes(kernel.node)));
  const pick = (name) => (lightRow(name), view.select(entryOf(name).nodes[0]));
  const rows = selectableRows(view, pick);

  function draw() {
    const merged = (entry) => entry.nodes.length > 1 && / under 1% each$/.test(entry.name);
    const compare = (a, b) =>
      order === "name"
        ? a.name.localeCompare(b.name, "en", { numeric: true })
        : b[order][0] - a[order][0];
    const entries = data.tables[group].toSorted((a, b) => merged(a) - merged(b) || compare(a, b));
    const longest = Math.max(
      ...entries.flatMap((entry) => [entry.eager[0], entry.hybrid[0]]),
      ...Object.values(data.overhead),
    );
    const cells = (time, calls, style = "") => [
      h("td.th-number", calls === 0 ? "–" : seconds(time)),
      h("td.th-length", h(`.${style}`, { style: `width:${(100 * time) / longest}%` })),
      h("td.th-number.th-muted", calls || ""),
    ];
    const heading = (key, title, colspan) =>
      h(
        "th",
        { colspan, "aria-sort": key === order && (key === "name" ? "ascending" : "descending") },
        h(
          "button.th-link",
          { onclick: () => ((order = key), draw()) },
          title,
          key === order && " ▾",
        ),
      );
    fill(
      view.main,
      h(
        "table.th-table",
        h(
          "thead",
          h(
            "tr",
            heading("name", group),
            Object.entries(MODES).map(([mode, title]) => [
              heading(mode, title, 2),
              h("th.th-number", "kernels"),
            ]),
          ),
        ),
        h(
          "tbody",
          h(
            "tr",
            h("td", h("i", "Python overhead")),
            Object.keys(MODES).map((mode) => cells(data.overhead[mode], null, "th-overhead")),
          ),
          entries.map((entry) =>
            h(
              "tr",
              {
                "data-id": entry.name,
                onclick: () => (rows.mark(entry.name), pick(entry.name)),
                onpointerenter: () => lightRow(entry.name),
                onpointerleave: () => lightRow(rows.current()),
              },
              h("td", entry.name),
              Object.keys(MODES).map((mode) => cells(...entry[mode])),
            ),
          ),
        ),
      ),
    );
  }

  function follow(id) {
    const name = data.tables[group].find((entry) => entry.nodes.includes(id))?.name;
    rows.mark(name);
    lightRow(name);
  }

  svg.onpointermove = ({ target }) => {
    const kernel = kernels[target.dataset.row];
    if (!kernel) return (fill(readout, HINT), lightRow(rows.current()));
    const nodes = [kernel.node, ...kernel.fused];
    light(
      (other) =>
        other.phase === kernel.phase &&
        [other.node, ...other.fused].some((node) => nodes.includes(node)),
    );
    fill(
      readout,
      h("b", kernel.node),
      ` ${kernel.phase}: ${seconds(kernel.time)} in ${kernel.calls} kernel${kernel.calls > 1 ? "s" : ""}`,
      kernel.fused.length > 0 && `, fused with ${kernel.fused.join(", ")}`,
      kernel.names.length > 0 && [". In the C source: ", h("code", kernel.names.join(", "))],
    );
  };
  svg.onclick = ({ target }) =>
    kernels[target.dataset.row] &&
    (view.select(kernels[target.dataset.row].node), follow(view.selected));
  view.root.classList.add("th-profile");
  view.bar.before(h(".th-lanes", svg), readout);
  fill(
    view.bar,
    h("span.th-muted", "by"),
    tabs(
      Object.keys(data.tables),
      group,
      (name) => ((group = name), draw(), follow(view.selected)),
    ),
    keysButton(view),
  );
  view.onSelect(follow);
  draw();
  follow(view.selected);
});
