// The graph inspector.
import { Canvas } from "./canvas.js";
import { bytes, seconds } from "./chart.js";
import { Details } from "./details.js";
import { executionNote } from "./execution.js";
import { magnitudeColour } from "./value.js";
import { clamp, defineView, fill, h, number, tabs, whenShown } from "./view.js";

const UNITS = { value: number, gradient: number, time: seconds, memory: bytes };
const LEGENDS = {
  value: "root mean square of each output,",
  gradient: "norm of the gradient at each output,",
  time: "one eager forward pass",
  memory: "size of the outputs",
};

class Inspector {
  constructor(view, data, memory) {
    Object.assign(this, { view, data, memory, iterations: {}, hits: [], pass: -1 });
    [this.numbers, this.about] = [data.colours, data.about];
    this.colour = memory.colour ?? (data.live ? "value" : "none");
    this.forward = new Canvas(
      view,
      (id, canvas) => this.pick(id, canvas),
      () => this.decorate(),
    );
    this.canvas = this.forward;
    this.details = new Details(view, (box) => this.iterationOf(box));
    this.trail = h(".th-trail");
    this.panes = h(".th-panes", this.forward.pane);
    this.loops = h(".th-bar.th-loops");
    view.root.classList.add("th-graph");
    fill(view.main, this.trail, this.panes, this.loops);
    this.explain = executionNote(view);
    this.explain(data.execution);
    this.controls();
    this.keys();
    this.forward.draw(data.scene);
    this.describe();
    view.onSelect((id) => this.follow(id));
    view.on("execution", (execution) => this.explain(execution));
    view.on("numbers", async ({ colours, about, execution }) => {
      [this.numbers, this.about] = [colours, about];
      this.explain(execution);
      this.details.refresh?.();
      await this.decorate();
    });
    if (data.live) view.tell("numbers"); // newer ones may have been sent while this was starting
  }

  async goToNan() {
    const { node, iteration } = this.data.first_nan;
    if (this.canvas !== this.forward) await this.showPass(-1);
    await this.follow(node, true);
    const box = this.forward.scene.boxes[this.forward.holder(node)];
    const loops = box?.path.filter(([id]) => this.forward.scene.boxes[id]?.steps) ?? [];
    loops.forEach(([id], i) => (this.iterations[id] = iteration[i] ?? 0));
    if (loops.length) (this.details.refresh?.(), await this.decorate());
  }

  controls() {
    const { view, data } = this;
    const choose = view.guarded((index) => this.showPass(index));
    this.strip = ["traced", ...data.passes.map((each) => each.name)].map((name, i) => {
      const { change, idle, reason } = data.passes[i - 1] ?? {};
      const count = change ? ` ${change > 0 ? "+" : "−"}${Math.abs(change)}` : "";
      const options = {
        title: reason ?? "The operators as you wrote them",
        "data-pass": name,
        "aria-pressed": String(!i),
      };
      return h(
        `button.${idle ? "th-idle" : ""}`,
        { ...options, onclick: () => choose(i - 1) },
        name,
        count,
      );
    });
    this.realOps = h("input", { type: "checkbox", onchange: () => choose(-1) });
    this.realOpsLabel = h("label", { hidden: "" }, this.realOps, " its own operators");
    this.search = h("input", {
      type: "search",
      placeholder: "/ search",
      "aria-label": "search",
      title:
        "A name, a class such as Dense, op:conv, shape:*x32x* or nan. Enter unfolds to each hit.",
      oninput: () => this.searchHere(),
      onkeydown: view.guarded((event) => event.key === "Enter" && this.searchAll()),
    });
    this.count = h("span.th-muted.th-count");
    const colours = h(
      "select",
      { "aria-label": "colour", onchange: view.guarded(() => this.setColour(colours.value)) },
      ["none", ...Object.keys(UNITS)].map((name) =>
        h("option", { value: name, selected: name === this.colour }, `colour: ${name}`),
      ),
    );
    const turn = view.guarded((name) => ((this.backward = name === "Backward"), this.showPass(-1)));
    fill(
      view.bar,
      data.passes.length > 0 && [
        tabs(["Forward", "Backward"], "Forward", turn),
        this.realOpsLabel,
        h(".th-tabs.th-passes", { role: "group", "aria-label": "compiler passes" }, this.strip),
      ],
      h(".th-spacer"),
      data.first_nan &&
        h("button", { onclick: view.guarded(() => this.goToNan()) }, "Go to the first NaN"),
      this.count,
      this.search,
      colours,
      h("button", { title: "Fit (f)", onclick: () => this.canvas.fit() }, "Fit"),
      h("button", { title: "Keys", onclick: () => view.toggleHelp() }, "?"),
    );
  }

  keys() {
    const { view } = this;
    view.key("ArrowDown", "follow the arrow down", () => this.canvas.move(1, 0));
    view.key("ArrowUp", "follow the arrow up", () => this.canvas.move(-1, 0));
    view.key("ArrowLeft", "the box to the left", () => this.canvas.move(0, -1));
    view.key("ArrowRight", "the box to the right", () => this.canvas.move(0, 1));
    view.key("Enter", "fold or unfold", () => this.canvas.toggle(this.canvas.current));
    view.key("/", "search", () => this.search.focus());
    view.key("[", "previous iteration, or pass", () => this.step(-1));
    view.key("]", "next iteration, or pass", () => this.step(1));
    view.key("f", "fit, or full size (Ctrl+wheel zooms)", () => this.canvas.fit());
  }

  step(by) {
    const slider = this.pass < 0 && [...this.loops.querySelectorAll("input")].at(-1);
    if (!slider) return this.showPass(clamp(this.pass + by, -1, this.data.passes.length - 1));
    slider.stepUp(by);
    slider.dispatchEvent(new Event("input"));
  }

  // What is drawn

  /** The traced graph (-1), or a compiler pass as two pictures side by side. */
  async showPass(index) {
    const stages =
      index >= 0
        ? [`${index} before`, `${index} after`]
        : this.backward && this.realOps.checked
          ? ["backward"]
          : [];
    const canvases = stages.map(() => new Canvas(this.view, (id, canvas) => this.pick(id, canvas)));
    await Promise.all(canvases.map((canvas, i) => canvas.load({ stage: stages[i] })));
    this.pass = index;
    this.strip.forEach((button, i) => button.setAttribute("aria-pressed", i === index + 1));
    this.realOpsLabel.hidden = !this.backward;
    if (!canvases.length) canvases.push(this.forward);
    fill(
      this.panes,
      canvases.map((canvas, i) =>
        index < 0
          ? canvas.pane
          : h(".th-half", h(".th-muted", i ? "after" : "before"), canvas.pane),
      ),
    );
    this.panes.classList.toggle("th-own-ops", stages[0] === "backward");
    this.canvas = canvases.at(-1);
    this.describe(this.canvas.scene.boxes[this.canvas.current]);
    this.breadcrumbs(); // with the side panel, it sets how much room the pictures have
    const zoom = Math.min(...canvases.map((canvas) => canvas.openingZoom()));
    canvases.forEach((canvas) => canvas.centre(zoom));
    await this.decorate();
  }

  async decorate() {
    this.sliders();
    this.breadcrumbs();
    this.markHits();
    this.paint();
    const { boxes } = this.forward.scene;
    const hasBodies =
      !this.data.no_values && Object.values(boxes).some((box) => box.role === "body");
    const wanted = [
      this.colour !== "none" && this.colour,
      this.backward && "gradient",
      hasBodies && "value",
    ];
    const missing = new Set(wanted.filter((colour) => colour && !this.numbers[colour]));
    if (this.view.model.offline) return;
    await this.view.guarded(async () => {
      for (const colour of missing) {
        const numbers = await this.view.request("colours", { colour });
        this.numbers[colour] = numbers; // which may have been replaced meanwhile
      }
      if (missing.size) this.paint();
    })();
  }

  async setColour(colour) {
    this.colour = this.memory.colour = colour;
    await this.decorate();
  }

  breadcrumbs() {
    if (this.pass >= 0) {
      const reason = this.data.passes[this.pass].reason
        .split("`")
        .map((part, i) => (i % 2 ? h("code", part) : part));
      return fill(this.trail, h("span.th-legend", "− removed\u2003+ added\u2003⊕ fused"), reason);
    }
    const { scene, current } = this.canvas;
    const go = (top) =>
      this.view.guarded(
        async () => (await this.canvas.load({ top, opened: null }), this.canvas.centre()),
      );
    const path = scene.boxes[current]?.path ?? scene.above;
    const legend = this.backward
      ? `gradients ${this.about.gradient}`
      : [LEGENDS[this.colour], this.about[this.colour]].join(" ").trim();
    fill(
      this.trail,
      path.map(([id, title], i) => [
        i > 0 && " › ",
        h("button.th-link", { title: "Show this on its own", onclick: go(id) }, title),
      ]),
      scene.alone && "  (too large to unfold in place)",
      legend && h("span.th-legend", legend),
    );
  }

  /** The chosen iteration of each loop around a box. */
  iterationOf(box) {
    const { boxes } = this.forward.scene;
    const loops = box.path.filter(
      ([id]) => boxes[id]?.steps && (box.role !== "node" || boxes[id].node !== box.node),
    );
    return loops.map(([id]) => this.iterations[id] ?? 0);
  }

  sliders() {
    const loops = Object.entries(this.canvas.scene.boxes).filter(
      ([, box]) => box.steps && !box.members,
    );
    fill(
      this.loops,
      this.canvas === this.forward &&
        loops.map(([id, box]) => {
          const label = h("span");
          const update = () =>
            fill(label, `iteration ${(this.iterations[id] ?? 0) + 1} of ${box.steps}`);
          const oninput = ({ target }) => {
            this.iterations[id] = Number(target.value);
            (update(), this.paint(), this.details.refresh?.());
          };
          update();
          return h(
            "label",
            h("b", box.node),
            h("input", {
              type: "range",
              max: box.steps - 1,
              value: this.iterations[id] ?? 0,
              oninput,
            }),
            label,
          );
        }),
    );
  }

  /** A box's number in the chosen iteration: undefined if it did not run, null if it has none. */
  numberOf(colour, box, node = box.node) {
    const all = this.numbers[colour] ?? {};
    if (colour === "time" || colour === "memory") {
      return (
        (box.members ?? [node]).reduce((sum, each) => sum + (all[each]?.[0][1] ?? 0), 0) || null
      );
    }
    const iteration = this.iterationOf(box);
    return all[node]?.findLast(([at]) => iteration.every((count, i) => at[i] === count))?.[1];
  }

  paint() {
    const { svg, scene, elements } = this.forward;
    svg.querySelectorAll(".th-badge").forEach((each) => each.remove());
    svg.classList.toggle("th-backward", Boolean(this.backward));
    const boxes = [...elements].filter(([, element]) => element.matches(".box"));
    const values = boxes.map(([id]) => this.numberOf(this.colour, scene.boxes[id]));
    const logs = values.map((value) => Math.log10(Number(value))).filter(Number.isFinite);
    const [low, high] = [Math.min(...logs), Math.max(...logs)];
    boxes.forEach(([id, element], i) => {
      const box = scene.boxes[id];
      const inBody = box.path.some(([group]) => scene.boxes[group]?.role === "body");
      element.classList.toggle(
        "dimmed",
        Boolean(inBody && this.numbers.value && this.numberOf("value", box) === undefined),
      );
      if (values[i] === undefined || values[i] === null) return;
      const value = Number(values[i]);
      const share = value > 0 ? (Math.log10(value) - low) / (high - low || 1) : 0;
      const [x, y, width] = ["x", "y", "width"].map((name) =>
        Number(element.querySelector(".outline").getAttribute(name)),
      );
      const colours = Number.isFinite(value)
        ? [`rgb(${magnitudeColour(share)})`, share > 0.55 ? "#000" : "#fff"]
        : ["var(--fail)", "#fff"];
      element.append(
        badge(
          x + width - 26,
          y - 9,
          (Number.isFinite(value) ? "" : "✗ ") + UNITS[this.colour](value),
          ...colours,
        ),
      );
    });
    if (this.backward && this.numbers.gradient) this.labelEdges();
  }

  /** A value that several boxes read gets the sum of their gradients, which is written once. */
  labelEdges() {
    const { svg, scene, edges } = this.forward;
    const flowing = edges.filter(
      (edge) => this.numberOf("gradient", scene.boxes[edge.dataset.to]) !== null,
    );
    for (const [value, [edge, ...others]] of Map.groupBy(flowing, (each) => each.dataset.value)) {
      const size = this.numberOf("gradient", scene.boxes[edge.dataset.from], value);
      if (size === undefined) continue;
      const { x, y } = edge.querySelector(".line").getPointAtLength(0);
      const label = size === null ? "none" : `${others.length ? "Σ " : ""}${number(size)}`;
      svg.firstElementChild.append(h("text.th-badge.th-norm", { x: x + 7, y: y + 12 }, label));
    }
  }

  // Search

  searchHere() {
    const words = this.search.value.toLowerCase().replaceAll("×", "x").split(/\s+/).filter(Boolean);
    const matches = (box, word) => {
      if (!word.startsWith("shape:"))
        return `${box.title} ${box.kind} ${box.node}`
          .toLowerCase()
          .includes(word.replace(/^op:/, ""));
      const pattern = word
        .slice(6)
        .replace(/[^\w*]/g, "")
        .replaceAll("*", ".*");
      return box.shapes.some((shape) =>
        new RegExp(`^${pattern}$`).test(shape.replaceAll("×", "x")),
      );
    };
    const boxes = Object.entries(this.forward.scene.boxes).filter(
      ([, box]) => box.members || box.role === "node",
    );
    this.hits = words.length
      ? boxes.filter(([, box]) => words.every((word) => matches(box, word))).map(([id]) => id)
      : [];
    this.hit = -1;
    fill(this.count);
    this.markHits();
  }

  async searchAll() {
    if (!this.search.value.trim()) return;
    if (this.canvas !== this.forward) await this.showPass(-1);
    if (this.hit < 0 && !this.view.model.offline) {
      this.hits = (await this.view.request("search", { query: this.search.value })).hits;
      if (this.hits.length) await this.forward.load({ reveal: this.hits });
    }
    this.hit = (this.hit + 1) % this.hits.length;
    fill(this.count, this.hits.length ? `${this.hit + 1} of ${this.hits.length}` : "no match");
    if (this.hits.length) await this.follow(this.hits[this.hit], true);
  }

  markHits() {
    const holders = new Set(this.hits.slice(0, 1000).map((id) => this.forward.holder(id)));
    for (const [id, element] of this.forward.elements)
      element.classList.toggle("hit", holders.has(id));
  }

  // The selection and the side panel

  pick(id, canvas) {
    this.canvas = canvas;
    canvas.mark(id);
    const box = canvas.scene.boxes[id];
    if (canvas === this.forward)
      this.view.select(box.role === "layer" && box.members ? box.members[0] : box.node);
    this.breadcrumbs();
    this.describe(box);
  }

  /** Show a node that was chosen elsewhere. */
  async follow(node, share = false) {
    const canvas = this.forward;
    const role = canvas.scene.boxes[canvas.holder(node)]?.role;
    if (node && role !== "node" && role !== "layer" && !this.view.model.offline)
      await canvas.load({ reveal: [node] });
    const id = canvas.holder(node);
    canvas.mark(id);
    canvas.show(id);
    if (share && id) this.view.select(canvas.scene.boxes[node]?.node ?? node);
    if (this.canvas === canvas) (this.breadcrumbs(), this.describe(canvas.scene.boxes[id]));
  }

  describe(box) {
    if (box) return this.details.show(box, this.canvas.scene, this.canvas === this.forward);
    const hint =
      "Click a box for its settings, source line, value and gradient. A box with + unfolds.";
    this.details.clear(this.pass < 0 && hint);
  }
}

function badge(x, y, label, background, ink) {
  const width = 6.4 * label.length + 8;
  return h(
    "g.th-badge",
    h("rect", { x: x + 30 - width, y, width, height: 15, rx: 7, style: `fill:${background}` }),
    h(
      "text",
      {
        x: x + 30 - width / 2,
        y: y + 11.5,
        "text-anchor": "middle",
        style: `fill:${ink};font-size:11px`,
      },
      label,
    ),
  );
}

export default defineView(async (view, data, memory) => {
  const inspector = new Inspector(view, data, memory);
  whenShown(
    inspector.forward.pane,
    () => (inspector.forward.centre(), inspector.forward.show(inspector.forward.current)),
  );
  if (view.selected) await inspector.follow(view.selected);
});
