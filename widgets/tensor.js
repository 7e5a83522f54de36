// The tensor viewer.
import { dragging, latestOnly, picture, pointIn } from "./chart.js";
import { clamp, defineView, fill, h, keysButton, number, scrollTo } from "./view.js";

const ROLES = ["facets", "rows", "columns"];

export default defineView((view, data) => {
  const { shape } = data;
  if (shape.includes(0)) return (view.body.hidden = true);
  let [sheet, svg, cell] = [data.sheet, null, null];
  const choices = { axes: [...sheet.axes], at: [...sheet.at], window: null, brush: null };
  const [readout, caption] = [h("span.th-readout"), h("span.th-muted")];
  const outline = h("rect.th-outline");
  const reset = h("button", { onclick: () => change({ window: null, brush: null }) }, "Show all");
  const load = latestOnly(view.guarded(async () => draw(await view.request("sheet", choices))));
  const change = (changes) => (Object.assign(choices, changes), load());
  const ask = latestOnly(
    view.guarded(async (asked, parameters) => {
      const words = await view.request("cell", parameters);
      if (cell === asked) fill(readout, words);
    }),
  );

  const finders = Object.entries({ nan: "NaN", inf: "infinity" }).map(([kind, name]) => {
    const count = data.bad[kind];
    let next = 0;
    const onclick = view.guarded(async () => {
      await goTo(await view.request("find", { kind, number: next }));
      fill(button, count > 1 ? `${name} ${next + 1} of ${count}: next` : `Go to the ${name}`);
      next = (next + 1) % count;
    });
    const button = h("button", { onclick }, `Go to the ${count > 1 ? "first " : ""}${name}`);
    return count > 0 && shape.length > 0 && button;
  });

  /** Turn to the page that has `index`, near enough for each cell to be one value. */
  async function goTo({ array, index }) {
    const [facets, ...sides] = choices.axes;
    const around = (axis) => {
      if (axis === null) return [0, 1];
      const start = clamp(index[axis] - 6, 0, Math.max(shape[axis] - 12, 0));
      return [start, Math.min(start + 12, shape[axis])];
    };
    const zoomed = sides.some((axis) => axis !== null && shape[axis] > 16);
    choices.at = index.map((at, axis) => (axis === facets ? at - (at % 64) : at));
    Object.assign(choices, { window: zoomed ? sides.map(around) : null, brush: null });
    draw(await view.request("sheet", choices));
    controls();
    const [facet, row, column] = choices.axes.map((axis, i) =>
      axis === null ? 0 : index[axis] - sheet.spans[i][0],
    );
    const panel = sheet.panels.find((each) => each.array === array && each.facet === facet);
    point({ panel, row, column });
    scrollTo(view.main, outline);
    view.main.focus({ preventScroll: true });
  }

  /** The indices that cell `index` covers, down (0) or across (1). */
  function covered(side, index) {
    const [start, stop] = sheet.spans[side + 1];
    const edge = (i) => start + Math.floor(i * ((stop - start) / sheet.cells[side]));
    return [edge(index), index + 1 === sheet.cells[side] ? stop : edge(index + 1)];
  }

  function cellAt(event, within) {
    const [x, y] = pointIn(svg, event);
    const panel =
      within ??
      sheet.panels.find(
        ({ box }) => x >= box[0] && x < box[0] + box[2] && y >= box[1] && y < box[1] + box[3],
      );
    const index = (side, offset) =>
      clamp(
        Math.floor((offset / panel.box[3 - side]) * sheet.cells[side]),
        0,
        sheet.cells[side] - 1,
      );
    return panel && { panel, row: index(0, y - panel.box[1]), column: index(1, x - panel.box[0]) };
  }

  function frame(x, y, width, height) {
    Object.entries({ x, y, width, height }).forEach(([name, value]) =>
      outline.setAttribute(name, value),
    );
  }

  function surround(from, to) {
    const [x, y, width, height] = from.panel.box;
    const [high, wide] = [height / sheet.cells[0], width / sheet.cells[1]];
    frame(
      x + wide * Math.min(from.column, to.column),
      y + high * Math.min(from.row, to.row),
      wide * (Math.abs(from.column - to.column) + 1),
      high * (Math.abs(from.row - to.row) + 1),
    );
  }

  function point(at) {
    const { panel, row, column } = (cell = at);
    const [ranges, facet] = [[...sheet.ranges], sheet.spans[0][0] + panel.facet];
    [[facet, facet + 1], covered(0, row), covered(1, column)].forEach(
      (range, i) => sheet.axes[i] !== null && (ranges[sheet.axes[i]] = range),
    );
    surround(at, at);
    if (!panel.values) return view.model.offline || ask(at, { array: panel.array, ranges });
    fill(
      readout,
      `${panel.array}[${ranges.map(([start]) => start).join(", ")}] = ${panel.values[row * sheet.cells[1] + column]}`,
    );
  }

  function zoom(from, to) {
    const range = (side, a, b) => [
      covered(side, Math.min(a, b))[0],
      covered(side, Math.max(a, b))[1],
    ];
    change({ window: [range(0, from.row, to.row), range(1, from.column, to.column)] });
  }

  function brush(start) {
    const [edges, box] = [
      start.target.dataset.edges.split(" ").map(Number),
      start.target.getBBox(),
    ];
    const step = box.width / (edges.length - 1);
    const bin = (event) =>
      clamp(Math.floor((pointIn(svg, event)[0] - box.x) / step), 0, edges.length - 2);
    const ends = (event) => [
      Math.min(bin(start), bin(event)),
      Math.max(bin(start), bin(event)) + 1,
    ];
    dragging(
      (event) =>
        frame(
          box.x + step * ends(event)[0],
          box.y,
          step * (ends(event)[1] - ends(event)[0]),
          box.height,
        ),
      (event) => change({ brush: ends(event).map((i) => edges[i]) }),
    );
  }

  function pressed(event) {
    if (event.target.matches(".brush")) return brush(event);
    const from = cellAt(event);
    if (!from) return;
    dragging(
      (moved) => surround(from, cellAt(moved, from.panel)),
      (last) => {
        const to = cellAt(last, from.panel);
        if (to.row !== from.row || to.column !== from.column) zoom(from, to);
      },
    );
  }

  function draw(next) {
    [sheet, svg, cell] = [next, picture(next.svg), null];
    svg.append(outline);
    frame(0, 0, 0, 0);
    svg.onpointerdown = pressed;
    svg.onpointermove = (event) => !event.buttons && cellAt(event) && point(cellAt(event));
    fill(view.main, svg);
    fill(readout);
    fill(
      caption,
      sheet.caption,
      choices.brush && ` Values from ${choices.brush.map(number).join(" to ")}.`,
      sheet.caption.length < 30 &&
        !choices.brush &&
        shape.length > 0 &&
        " Drag over cells to zoom, or over the histogram to highlight.",
    );
    reset.hidden = !choices.window && !choices.brush;
  }

  /** An axis that had another role swaps with this one. */
  function assign(role, axis) {
    const axes = choices.axes.map((each, i) =>
      i === role ? axis : axis !== null && each === axis ? choices.axes[role] : each,
    );
    change({ axes, at: shape.map(() => 0), window: null });
    controls();
    view.bar.querySelectorAll("select")[role - (shape.length < 3)].focus();
  }

  function controls() {
    const menu = (role, i) =>
      h(
        "label",
        role,
        " ",
        h(
          "select",
          { onchange: ({ target }) => assign(i, target.value === "" ? null : +target.value) },
          h("option", { value: "" }, "none"),
          shape.map((size, axis) =>
            h(
              "option",
              { value: axis, selected: choices.axes[i] === axis },
              `axis ${axis} (${size})`,
            ),
          ),
        ),
      );
    const slider = (size, axis) => {
      const shown = h("output", choices.at[axis]);
      const oninput = ({ target }) => (
        fill(shown, target.value),
        (choices.at[axis] = +target.value),
        load()
      );
      const paged = choices.axes[0] === axis;
      return (
        (paged ? size > 64 : size > 1 && !choices.axes.includes(axis)) &&
        h(
          "label",
          `axis ${axis}${paged ? " from" : ""}`,
          h("input", {
            type: "range",
            max: size - 1,
            step: paged ? 64 : 1,
            value: choices.at[axis],
            oninput,
          }),
          shown,
        )
      );
    };
    fill(
      view.bar,
      shape.length > 1 && ROLES.map((role, i) => (i > 0 || shape.length > 2) && menu(role, i)),
      shape.map(slider),
      reset,
      finders,
      keysButton(view),
    );
  }

  function move(down, right, onward = 0) {
    const { panel, row, column } = cell ?? { panel: sheet.panels[0], row: -down, column: -right };
    point({
      panel: sheet.panels[clamp(sheet.panels.indexOf(panel) + onward, 0, sheet.panels.length - 1)],
      row: clamp(row + down, 0, sheet.cells[0] - 1),
      column: clamp(column + right, 0, sheet.cells[1] - 1),
    });
  }

  function zoomIn() {
    if (!cell) move(0, 0);
    const near = (by) => ({
      row: clamp(cell.row + by, 0, sheet.cells[0] - 1),
      column: clamp(cell.column + by, 0, sheet.cells[1] - 1),
    });
    zoom(near(-5), near(5));
  }

  view.root.classList.add("th-tensor");
  readout.setAttribute("aria-live", "polite");
  view.body.after(h(".th-foot", caption, readout));
  Object.entries({ Up: [-1, 0], Down: [1, 0], Left: [0, -1], Right: [0, 1] }).forEach(
    ([name, by]) => view.key(`Arrow${name}`, `one cell ${name.toLowerCase()}`, () => move(...by)),
  );
  view.key("]", "next heat map", () => move(0, 0, 1));
  view.key("[", "previous heat map", () => move(0, 0, -1));
  view.key("Enter", "zoom in on the cell", zoomIn);
  view.key("f", "show all", () => change({ window: null, brush: null }));
  controls();
  draw(sheet);
});
