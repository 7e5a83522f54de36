// The memory plan.
import { bytes, dragging, picture, pointIn } from "./chart.js";
import { clamp, defineView, facts, fill, h, keysButton, tabs } from "./view.js";

const LISTED = 40;

export default defineView((view, data) => {
  let plan, buffers, svg, cursor, chosen;
  const choices = { training: data.training, reuse: true, batch: data.batch, axis: data.axis };
  const [SIDES, detail] = [["By layer", "Alive"], h(".th-detail")];
  const change = view.guarded(async (changes) =>
    draw(await view.request("plan", Object.assign(choices, changes))),
  );
  const alive = () => buffers.filter(({ first, last }) => first <= cursor && cursor <= last);
  const link = (buffer) => h("button.th-link", { onclick: () => pick(buffer) }, buffer.node);

  function side(name, ...content) {
    const choose = (chosen) => (chosen === "Alive" ? moveTo(cursor) : listLayers());
    fill(view.side, tabs(SIDES, name, choose), fill(detail, content));
  }

  function listLayers() {
    mark(null);
    const total = plan.layers.reduce((sum, [, size]) => sum + size, 0);
    const light = (layer) =>
      svg
        .querySelectorAll(".buffer")
        .forEach((each) =>
          each.classList.toggle("selected", buffers[each.dataset.buffer].layer === layer),
        );
    side(
      "By layer",
      h(".th-title", `${bytes(total)} without reuse`),
      h(
        ".th-alive.th-layers",
        plan.layers.map(([layer, size, node]) => [
          h(
            "button.th-link",
            { onclick: () => (light(layer), node && view.select(node)), title: layer },
            layer,
          ),
          h("", bytes(size)),
          h(".th-muted", `${Math.round((100 * size) / total)}%`),
        ]),
      ),
    );
  }

  function moveTo(step) {
    cursor = clamp(step, 0, plan.steps.length - 1);
    const width = plan.plot[1];
    svg
      .querySelector(".cursor")
      .setAttribute(
        "transform",
        `translate(${((cursor - plan.peak_step) * width) / plan.steps.length} 0)`,
      );
    mark(null);
    const now = alive().sort((a, b) => b.nbytes - a.nbytes);
    side(
      "Alive",
      h(
        "",
        h(
          ".th-title",
          `${bytes(plan.alive[cursor])} of the ${bytes(plan.peak)} in use`,
          cursor === plan.peak_step && h("span.th-muted", ", the most"),
        ),
        h(".th-muted", `at ${cursor}, ${plan.steps[cursor]}`),
      ),
      h(
        ".th-alive",
        now
          .slice(0, LISTED)
          .map((each) => [
            h(`span.th-swatch.th-${each.kind}`, { title: plan.meanings[each.kind] }),
            link(each),
            h("", bytes(each.nbytes)),
          ]),
      ),
      now.length > LISTED && h(".th-muted", `and ${now.length - LISTED} smaller`),
    );
  }

  function mark(buffer) {
    chosen = buffer;
    for (const each of svg.querySelectorAll(".buffer"))
      each.classList.toggle("selected", buffers[each.dataset.buffer] === buffer);
  }

  function describe(buffer) {
    mark(buffer);
    const overlaps = (other) =>
      other.offset < buffer.offset + buffer.nbytes && buffer.offset < other.offset + other.nbytes;
    const tenant = buffers.find(
      (other) => other !== buffer && other.first >= buffer.last && overlaps(other),
    );
    const step = (number) => `${number}, ${plan.steps[number]}`;
    const until = {
      output: "the end: it is returned",
      gradient: "the end",
      saved: "the end of backward",
    }[buffer.kind];
    side(
      null,
      h(".th-title", buffer.node, " ", h("span.th-muted", plan.meanings[buffer.kind])),
      facts([
        buffer.kind !== "scratch" && ["shape", h("span.th-shape", buffer.shape)],
        ["size", bytes(buffer.nbytes)],
        ["offset", buffer.offset.toLocaleString("en")],
        ["written by", step(buffer.first)],
        until ? ["kept until", until] : ["last read by", step(buffer.last)],
        ["next tenant", tenant ? link(tenant) : "none"],
      ]),
      h("button", { onclick: () => moveTo(buffer.first) }, "What is alive then?"),
    );
  }

  const pick = (buffer) => (
    describe(buffer),
    view.select(buffer.node),
    view.main.focus({ preventScroll: true })
  );

  function draw(next) {
    plan = next;
    buffers = plan.buffers.map(([node, offset, nbytes, first, last, kind, shape, layer]) => ({
      node,
      offset,
      nbytes,
      first,
      last,
      kind,
      shape,
      layer,
    }));
    view.say(plan.verdict, plan.status);
    fill(view.notes, plan.notes.join("\n"));
    view.body.hidden = !buffers.length;
    if (!buffers.length) return;
    svg = picture(plan.svg);
    const follow = (event) =>
      moveTo(
        Math.floor(((pointIn(svg, event)[0] - plan.plot[0]) / plan.plot[1]) * plan.steps.length),
      );
    svg.onpointerdown = (start) => {
      const buffer = buffers[start.target.dataset.buffer];
      if (buffer) pick(buffer);
      else follow(start);
      dragging((event) => Math.abs(event.clientX - start.clientX) > 3 && follow(event));
    };
    fill(view.main, svg);
    cursor = plan.peak_step;
    listLayers();
  }

  function climb(by) {
    const now = alive().sort((a, b) => a.offset - b.offset);
    if (now.length) pick(now[clamp(now.indexOf(chosen) + by, 0, now.length - 1)]);
  }

  function resize() {
    const size = /^\s*\d+\s*$/.test(batch.value) ? +batch.value : batch.value;
    if (size !== choices.batch) change({ batch: size });
  }

  const box = (name) =>
    h(
      "label",
      h("input", {
        type: "checkbox",
        checked: choices[name],
        onchange: ({ target }) => change({ [name]: target.checked }),
      }),
      name,
    );
  const batch = h("input", {
    type: "text",
    size: 5,
    value: data.batch,
    inputmode: "numeric",
    onchange: resize,
    onkeydown: (event) => event.key === "Enter" && resize(),
  }); // a notebook swallows Enter's change event
  const axis = h(
    "select",
    {
      "aria-label": "batch axis",
      onchange: () => {
        batch.value = data.shape[axis.value];
        change({ axis: +axis.value, batch: +batch.value });
      },
    },
    data.shape.map((_, i) => h("option", { value: i, selected: i === data.axis }, `on axis ${i}`)),
  );
  view.root.classList.add("th-memory");
  draw(data.plan);
  if (!buffers.length) return;
  fill(
    view.bar,
    box("training"),
    box("reuse"),
    data.batch !== null && h("label", "batch size ", batch),
    data.shape.length > 1 && axis,
    keysButton(view),
  );
  for (const key of ["]", "ArrowRight"])
    view.key(key, "next instruction", () => moveTo(cursor + 1));
  for (const key of ["[", "ArrowLeft"])
    view.key(key, "previous instruction", () => moveTo(cursor - 1));
  view.key("ArrowUp", "the buffer above", () => climb(1));
  view.key("ArrowDown", "the buffer below", () => climb(-1));
  view.onSelect((id) => {
    const own = buffers.find((each) => each.node === id);
    if (own && chosen?.node !== id) describe(own);
  });
});
