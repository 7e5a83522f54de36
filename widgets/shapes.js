// The shape trace.
import { selectableRows } from "./table.js";
import { defineView, fill, h, keysButton, sourceLine, whenShown } from "./view.js";

const MARKS = { failed: "✗", cause: "→", candidate: "?", warn: "!" };
const PAGE = 400; // rows drawn at first; a long flat trace has a button for more

export default defineView((view, first) => {
  let data, folded, limit, inferred;
  const explanation = h(".th-explanation");
  const tip = h(".th-tip.th-muted", { role: "status" });
  const input = h("input", {
    type: "text",
    "aria-label": "input shape",
    value: first.input,
    size: Math.max(first.input.length, 14),
    onchange: () => input.value !== inferred && infer(),
    onkeydown: ({ key }) => key === "Enter" && infer(),
  }); // JupyterLab swallows Enter's own "change"
  const infer = view.guarded(async () => {
    inferred = input.value;
    load(await view.request("infer", { text: inferred }));
  });
  const pick = (id) => id.startsWith("[") || view.select(id);
  const table = selectableRows(view, pick);
  const isOpen = (row) => !row.groups.some(([id]) => folded.has(id));

  function load(given) {
    data = given;
    view.say(data.verdict, data.status);
    const involved = data.rows.filter(
      (row) => data.error?.origins.includes(row.id) || row.status in MARKS,
    );
    const keep = new Set(involved.flatMap((row) => row.groups.map(([id]) => id)));
    const groups = data.fold ? data.rows.flatMap((row) => row.groups.map(([id]) => id)) : [];
    folded = new Set(groups.filter((id) => !keep.has(id)));
    limit = PAGE;
    fill(explanation, data.error && explain(data.error));
    draw();
    if (!data.error) return;
    table.mark(data.error.node);
    whenShown(view.main, () => table.mark(table.current()));
  }

  function sizeCells(sizes, rank, style) {
    const cells = sizes.map(([text, marked, why, origin], axis) => {
      const told =
        why === "given"
          ? `${text} comes from the input ${origin}`
          : `${text} was set by ${origin}${why && `: ${why}`}`;
      const light = (on) => {
        fill(tip, on && told);
        for (const row of view.main.querySelectorAll("tr[data-id]"))
          row.classList.toggle("th-origin", on && row.dataset.id === origin);
      };
      return h(
        "td.th-size",
        { title: told, onmouseenter: () => light(true), onmouseleave: () => light(false) },
        axis > 0 && h("span.th-times", "×"),
        h(`span.${marked ? style : "th-plain"}`, text),
      );
    });
    return [cells, Array.from({ length: rank - sizes.length }, () => h("td.th-size"))];
  }

  function explain({ source, rule, sides, hint, candidates, more }) {
    const rank = Math.max(0, ...sides.map(([, sizes]) => sizes.length));
    return [
      source && sourceLine(source.place, source.code),
      rule && h("", rule),
      sides.length > 0 &&
        h(
          "table.th-table.th-operands",
          h(
            "tbody",
            sides.map(([name, sizes, told]) =>
              h(
                "tr",
                h("td.th-muted", name),
                sizeCells(sizes, rank, "th-clash"),
                h("td.th-why", told),
              ),
            ),
          ),
        ),
      candidates.length > 1
        ? [
            h("b", "The shapes do not say which of these is wrong:"),
            h("ol.th-candidates", candidates.map(candidate)),
            more > 0 && h(".th-muted", `and ${more} more, marked in the table`),
          ]
        : hint && h("", h("b", "Try: "), hint),
    ];
  }

  function candidate([id, name, source, fix]) {
    return h(
      "li",
      h("button.th-link", { onclick: () => (follow(id), pick(id)) }, name),
      source && h("span.th-muted", { title: source.code }, ` (${source.place})`),
      fix && `: ${fix}`,
    );
  }

  function toggle(id) {
    if (!folded.delete(id)) folded.add(id);
    draw();
    table.mark(`[${id}]`);
  }

  function draw() {
    const rank = Math.max(1, ...data.rows.map((row) => row.sizes.length));
    const lines = [];
    const indent = (depth) => ({ style: `padding-left:${12 + 14 * depth}px` });
    const count = (total) => h("td.th-count.th-muted", total > 0 && total.toLocaleString("en"));
    const contents = Map.groupBy(
      data.rows.flatMap((row) => row.groups.map(([id]) => [id, row])),
      ([id]) => id,
    );
    const seen = new Set();
    for (const row of data.rows) {
      for (const [depth, [id, title, kind]] of row.groups.entries()) {
        if (!seen.has(id)) {
          seen.add(id);
          const inside = contents.get(id).map(([, each]) => each);
          const closed = folded.has(id);
          const sizes = closed
            ? inside.at(-1).sizes.map(([text, , ...rest]) => [text, false, ...rest])
            : [];
          lines.push(() =>
            h(
              "tr.th-group",
              { "data-id": `[${id}]`, "aria-expanded": String(!closed), onclick: () => toggle(id) },
              h(
                "td",
                indent(depth),
                closed ? "▸ " : "▾ ",
                h("b", title),
                " ",
                h("span.th-muted", kind),
              ),
              sizeCells(sizes, rank),
              h("td.th-why", closed && `${inside.length} rows`),
              count(closed && inside.reduce((sum, each) => sum + each.count, 0)),
            ),
          );
        }
        if (folded.has(id)) break;
      }
      if (!isOpen(row)) continue;
      const line = () =>
        h(
          `tr.th-${row.status.replace(" ", "-")}-row`,
          { "data-id": row.id, onclick: () => (table.mark(row.id), pick(row.id)) },
          h(
            "td",
            indent(row.groups.length),
            MARKS[row.status] && h("b.th-fail", `${MARKS[row.status]} `),
            h("b", row.name[0]),
            " ",
            h("span.th-muted", row.name[1]),
          ),
          sizeCells(row.scalar ? [["scalar", false, "", row.id]] : row.sizes, rank, "th-changed"),
          h(
            "td.th-why",
            row.status === "cause" && h("b.th-fail", "the cause  "),
            row.status === "candidate" && h("b", "a candidate  "),
            row.more.length > 0 && `also ${row.more.join(", ")}  `,
            row.remark,
          ),
          count(row.count),
        );
      lines.push(Object.assign(line, { needed: row.status in MARKS || row.id === view.selected }));
    }
    const more =
      lines.length > limit &&
      h(
        "button.th-more",
        { onclick: () => ((limit += PAGE), draw()) },
        `Show more of the ${lines.length.toLocaleString("en")} rows`,
      );
    fill(
      view.main,
      h(
        "table.th-table",
        h(
          "thead",
          h(
            "tr",
            h("th", "layer"),
            h("th", { colspan: rank }, "output shape"),
            h("th", "why"),
            h("th.th-count", "parameters"),
          ),
        ),
        h(
          "tbody",
          lines.filter((line, i) => i < limit || line.needed).map((line) => line()),
        ),
      ),
      more,
    );
  }

  function follow(id) {
    data.rows.find((row) => row.id === id)?.groups.forEach(([group]) => folded.delete(group));
    draw();
    table.mark(id);
  }

  view.root.classList.add("th-shapes");
  view.body.after(explanation);
  fill(view.bar, h("label", "input ", input), tip, keysButton(view));
  view.key("Enter", "fold or unfold", () => {
    const id = table.current() ?? "";
    const group = id.startsWith("[")
      ? id.slice(1, -1)
      : data.rows.find((row) => row.id === id)?.groups.at(-1)?.[0];
    if (group) toggle(group);
  });
  view.key("/", "edit the input shape", () => input.focus());
  view.onSelect(follow);
  load(first);
  if (view.selected && !first.error) follow(view.selected);
});
