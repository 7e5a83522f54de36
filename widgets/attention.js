// The attention view.
import { latestOnly } from "./chart.js";
import { magnitudeColour } from "./value.js";
import { Refusal, clamp, defineView, fill, h, keysButton, number } from "./view.js";
import { scrollTo, sourceLine, whenShown } from "./view.js";

const CELL = 14; // pixels, at least, so that each token's name fits
const HINT = "A row shows where its token looks. Click a cell for the heads that look there most.";
const decoded = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** One pixel for each cell. `shareAt(i)` is from 0 to 1, negative if hidden, or NaN. */
function weightMap(rows, columns, shareAt) {
  const [canvas, image] = [
    h("canvas", { width: columns, height: rows }),
    new ImageData(columns, rows),
  ];
  for (let i = 0; i < rows * columns; i++) {
    const share = shareAt(i);
    const hatch =
      (i + (columns % 2 ? 0 : Math.floor(i / columns))) % 2 ? [0, 0, 0] : [204, 121, 167];
    if (!(share < 0))
      image.data.set([...(share >= 0 ? magnitudeColour(share) : hatch), 255], 4 * i);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const bar = (share) => h("td.th-length", h("", { style: `width:${100 * share}%` }));

class Heads {
  constructor(view, data, memory) {
    Object.assign(this, { view, data, memory, shown: data.shown, wanted: data.shown });
    [this.title, this.pane] = [h(".th-map-title"), h(".th-map-pane")];
    [this.readout, this.ranking] = [h(".th-readout", HINT), h(".th-ranking")];
    this.overview = h(".th-overview", this.thumbnails());
    this.fetch = latestOnly(async (wanted) => this.draw(await view.request("head", wanted)));
    view.root.classList.add("th-attention");
    fill(view.main, this.overview, h(".th-map", this.title, this.pane, this.readout, this.ranking));
    this.controls();
    this.keys();
    view.onSelect((id) => {
      const layer = data.layers.findIndex((each) => each.node === id);
      if (layer >= 0 && data.layers[this.shown.layer].node !== id) return this.choose({ layer });
    });
    // An edit draws the whole view again, and that must not move the keyboard's focus.
    view.root.addEventListener("focusin", ({ target }) => (memory.focus = target.dataset.name));
    view.main.dataset.name = "main";
    if (memory.edited) {
      const same = view.root.querySelector(`[data-name="${memory.focus}"]:not(:disabled)`);
      (same ?? view.main).focus({ preventScroll: true });
    }
    memory.edited = false;
  }

  /** Ask for something that changes the numbers. */
  edit(name, parameters) {
    this.memory.edited = true;
    return this.view.request(name, parameters).catch((error) => {
      this.memory.edited = false;
      throw error;
    });
  }

  button(name, label, title, action) {
    const onclick = this.view.guarded(action);
    return h("button", { "data-name": name, title, onclick }, label);
  }

  controls() {
    const { view, data, memory } = this;
    const menu = (name, options) =>
      h(
        "select",
        { "aria-label": name, onchange: ({ target }) => (memory[name] = target.value) },
        options.map((each) => h("option", { selected: each === memory[name] }, each)),
      );
    const what = menu("what to patch", ["this head", "this layer"]);
    const where = menu("where to patch", ["at this token", "at every token"]);
    const patch = () => {
      const { layer, head, position, queries } = this.shown;
      return this.edit("patch", {
        text: text.value,
        layer,
        head: what.selectedIndex ? null : head,
        position: where.selectedIndex ? null : position === queries.length - 1 ? -1 : position,
      });
    };
    const text = h("input", {
      type: "text",
      value: memory.text,
      "data-name": "text",
      "aria-label": "another prompt",
      placeholder: data.has_tokenizer ? "another prompt" : "other ids",
      oninput: () => (memory.text = text.value),
      onkeydown: view.guarded((event) => event.key === "Enter" && patch()),
    });
    this.switch = this.button("switch", "", "Make this head give zeros (x)", () => this.toggle());
    this.graph = this.button("graph", "Graph", "This node, its source and its kernel (g)", () =>
      this.toggleGraph(),
    );
    const reset = this.button("reset", "Undo edits", null, () => this.edit("reset"));
    reset.disabled = !data.edited;
    fill(
      view.bar,
      data.predicts &&
        this.button("step", "Step", "Write the likeliest token (s)", () => this.edit("step")),
      this.switch,
      data.predicts &&
        h(".th-patch", this.button("patch", "Patch", null, patch), what, where, "from", text),
      reset,
      this.graph,
      keysButton(view),
    );
  }

  keys() {
    const { view } = this;
    const move = (name, by) => () => this.choose({ [name]: this.wanted[name] + by });
    view.key("ArrowUp", "previous layer", move("layer", -1));
    view.key("ArrowDown", "next layer", move("layer", 1));
    view.key("ArrowLeft", "previous head", move("head", -1));
    view.key("ArrowRight", "next head", move("head", 1));
    view.key("[", "previous token", move("position", -1));
    view.key("]", "next token", move("position", 1));
    view.key("x", "switch the head off or on", () => this.toggle());
    view.key("g", "show or hide the graph", () => this.toggleGraph());
    if (this.data.predicts) view.key("s", "write one more token", () => this.edit("step"));
  }

  toggle() {
    const { layer, head } = this.shown;
    return this.edit("switch", { layer, head, off: !this.data.layers[layer].off.includes(head) });
  }

  async choose(changes) {
    const { layers } = this.data;
    let { layer, head, position } = { ...this.wanted, ...changes };
    layer = clamp(layer, 0, layers.length - 1);
    head = clamp(head, 0, layers[layer].shape[0] - 1);
    position = clamp(position, 0, layers[layer].queries - 1);
    await this.fetch((this.wanted = { layer, head, position }));
    if (this.view.selected !== layers[layer].node) this.view.select(layers[layer].node);
  }

  thumbnails() {
    const most = Math.max(...this.data.layers.map(({ shape }) => shape[0]));
    const size = clamp(Math.floor(300 / most), 32, 64);
    const rows = this.data.layers.map(({ shape: [heads, rows, columns], levels, off }, layer) => {
      const cells = decoded(levels);
      const thumbnail = (head) => {
        const levelAt = (i) => cells[head * rows * columns + i];
        const options = {
          "data-head": `${layer} ${head}`,
          title: `layer ${layer}, head ${head}`,
          onclick: this.view.guarded(() => this.choose({ layer, head })),
        };
        return h(
          `td.${off.includes(head) ? "th-off" : ""}`,
          options,
          weightMap(rows, columns, (i) => [-1, NaN][levelAt(i) - 254] ?? levelAt(i) / 253),
        );
      };
      return h(
        "tr",
        h("th", layer),
        Array.from({ length: heads }, (_, head) => thumbnail(head)),
      );
    });
    const numbers = Array.from({ length: most }, (_, head) => h("th", head));
    return h(
      "table",
      { style: `--size:${size}px` },
      h("caption", "A row for each layer, a column for each head"),
      h("thead", h("tr", h("th"), numbers)),
      h("tbody", rows),
    );
  }

  draw(shown) {
    const { layer, head, position } = (this.shown = shown);
    const isOff = this.data.layers[layer].off.includes(head);
    this.overview.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const thumbnail = this.overview.querySelector(`[data-head="${layer} ${head}"]`);
    thumbnail.setAttribute("aria-selected", true);
    fill(this.switch, isOff ? "Switch on" : "Switch off");
    const weights = new Float32Array(decoded(shown.weights).buffer);
    const largest = weights.reduce((a, b) => (b > a ? b : a), 0);
    const scale = weightMap(1, 32, (i) => i / 31);
    fill(
      this.title,
      h("span.th-title", `Layer ${layer}, head ${head}`, isOff && ", switched off"),
      h("span.th-muted", "0 ", scale, ` ${number(largest)}`),
    );
    const scrolled = [this.pane.scrollLeft, this.pane.scrollTop];
    fill(this.pane, this.map(weights, largest || 1));
    this.pane.scrollTo(...scrolled);
    this.forecast();
    whenShown(this.pane, () => {
      scrollTo(this.overview, thumbnail, 44);
      const row = this.pane.querySelector(".th-queries").children[position];
      if (row && this.row !== position) scrollTo(this.pane, row, 4);
      this.row = position;
    });
    this.view.announcer.textContent = `Layer ${layer}, head ${head}, token ${position}`;
  }

  map(weights, largest) {
    const { queries, keys, position } = this.shown;
    const cell = clamp(Math.floor(280 / Math.max(queries.length, keys.length)), CELL, 36);
    const canvas = weightMap(queries.length, keys.length, (i) => weights[i] / largest);
    const cellAt = ({ offsetX, offsetY }) => [
      clamp(Math.floor(offsetY / cell), 0, queries.length - 1),
      clamp(Math.floor(offsetX / cell), 0, keys.length - 1),
    ];
    const pair = (query, key) => `${query} ${queries[query]} → ${key} ${keys[key]}`;
    canvas.onpointerleave = () => fill(this.readout, HINT);
    canvas.onpointermove = (event) => {
      const [query, key] = cellAt(event);
      const weight = weights[query * keys.length + key];
      fill(this.readout, `${pair(query, key)}: `, h("b", weight < 0 ? "masked" : number(weight)));
    };
    canvas.onclick = this.view.guarded(async (event) => {
      const [query, key] = cellAt(event);
      const asked = this.view.request("strongest", { query, key });
      await Promise.all([asked, this.choose({ position: query })]);
      const link = ([layer, head, weight]) =>
        h(
          "button.th-link",
          { onclick: this.view.guarded(() => this.choose({ layer, head })) },
          `layer ${layer} head ${head} (${number(weight)})`,
        );
      const found = (await asked).filter(([, , weight]) => weight > 0);
      fill(
        this.ranking,
        h("span", `${pair(query, key)}:`),
        found.length ? found.map(link) : "none",
      );
    });
    const row = (name, i) =>
      h(
        `.${i === position ? "th-chosen" : ""}`,
        { title: `token ${i}`, onclick: this.view.guarded(() => this.choose({ position: i })) },
        name || String(i),
      );
    return h(
      ".th-weights",
      { style: `--cell:${cell}px;--rows:${queries.length};--columns:${keys.length}` },
      h(".th-corner"),
      h(
        keys.every((name) => name.length === 1) ? ".th-keys.th-upright" : ".th-keys",
        keys.map((name, i) => h("", { title: `token ${i}` }, name || String(i))),
      ),
      h(".th-queries", queries.map(row)),
      h(".th-cells", canvas, h(".th-row", { style: `top:${position * cell}px` })),
    );
  }

  forecast() {
    const { layer, position, queries, forecast } = this.shown;
    const { node, iteration, source } = this.data.layers[layer];
    const isLast = position === queries.length - 1;
    const next = ([token, name, share, words, before]) => {
      const onclick = this.view.guarded(() => this.edit("step", { token }));
      return h(
        "tr",
        h("td", isLast ? h("button.th-link", { title: "Write this one", onclick }, name) : name),
        bar(share),
        h("td.th-number", words),
        before && h("td.th-number.th-muted", `was ${before}`),
      );
    };
    const lens = ([name, words, share, ofBest], i) =>
      h(
        "tr",
        h("td.th-number.th-muted", String(i)),
        h("td", name),
        h("td.th-number", words),
        h("td.th-number.th-muted", ofBest),
        bar(share),
      );
    const best = forecast?.next[0][1];
    const scrolled = this.view.side.scrollTop;
    fill(
      this.view.side,
      forecast && [
        h(".th-title", `After token ${position}, ${queries[position]}`),
        h("table.th-next", forecast.next.map(next)),
      ],
      forecast?.lens.length > 0 && [
        h(".th-title", "Logit lens"),
        h(".th-muted", "What it would predict if it ended after each layer."),
        h(
          "table.th-lens",
          h(
            "thead",
            h("tr", h("th"), h("th", { colspan: 2 }, "likeliest"), h("th", { colspan: 2 }, best)),
          ),
          h("tbody", forecast.lens.map(lens)),
        ),
      ],
      h(".th-muted", node, iteration.length > 0 && `, iteration ${iteration.join(", ")}`),
      source && sourceLine(...source),
    );
    this.view.side.scrollTop = scrolled;
  }

  async toggleGraph() {
    const id = await this.view.request("graph", { shown: !this.memory.graph });
    await this.showGraph(id);
    this.memory.graph?.el.scrollIntoView({ block: "nearest" });
  }

  /** The graph is a widget of its own, which stands below this one. */
  async showGraph(id) {
    const { view, memory } = this;
    if (memory.graph && memory.graph.id !== id) (memory.graph.end(), (memory.graph = null));
    if (id && !memory.graph && !view.model.offline) {
      const manager = view.model.widget_manager;
      if (!manager?.create_view) throw new Refusal("Run .graph() on this report in a cell.");
      const child = await manager.create_view(await manager.get_model(id));
      memory.graph = { id, el: child.el, end: () => child.remove() };
    }
    this.graph.setAttribute("aria-pressed", Boolean(memory.graph));
    if (!memory.graph) return;
    const note = h(".th-below", "The network itself, without this view's edits:");
    if (this.data.edited) view.root.after(note, memory.graph.el);
    else view.root.after(memory.graph.el);
    const { end } = memory.graph;
    memory.graph.end = () => (note.remove(), end());
  }
}

export default defineView(async (view, data, memory) => {
  if (!data.layers) return (view.body.hidden = true);
  const heads = new Heads(view, data, memory);
  if (data.shown.weights) heads.draw(data.shown);
  else await heads.fetch(data.shown);
  await heads.showGraph(data.graph);
});
