// The graph inspector's side panel: a box's settings, source line, value and gradient.
import { valuePanel } from "./value.js";
import { Refusal, facts, fill, h, scrollTo, sourceLine, tabs } from "./view.js";

function kernel({ primitive, reference, name, file, line, code }) {
  const lines = code.split("\n");
  const start = h("mark", lines[line - 1]);
  const parts = [lines.slice(0, line - 1), lines.slice(line)].map((each) => each.join("\n"));
  const text = h("pre.th-code", parts[0], "\n", start, "\n", parts[1]);
  const ontoggle = () => scrollTo(text, start, 90);
  return h(
    "",
    h("b", primitive),
    name ? ` runs the kernel ${name}` : " runs in NumPy",
    h("details", h("summary", "Its definition in NumPy"), h("pre.th-code", reference)),
    code && h("details", { ontoggle }, h("summary", `${file}, line ${line}`), text),
  );
}

export class Details {
  /** `iterationOf(box)` gives the chosen iteration of each loop around a box. */
  constructor(view, iterationOf) {
    Object.assign(this, { view, iterationOf, tab: "Value", refresh: null });
  }

  clear(hint) {
    this.refresh = null;
    fill(this.view.side, hint && h(".th-muted", hint));
  }

  /** Only the boxes of the traced graph have values. */
  show(box, scene, hasValues) {
    this.refresh = null;
    const source = scene.sources[box.op];
    fill(
      this.view.side,
      h(".th-title", box.title, " ", h("span.th-muted", box.kind)),
      box.shapes.length > 0 &&
        h(
          "",
          box.inputs.length > 0 && `${box.inputs.join(", ")} → `,
          h("span.th-shape", box.shapes.join(", ")),
          " ",
          h("span.th-muted", box.dtype),
        ),
      box.source && sourceLine(...box.source),
      hasValues && box.shapes.length > 0 && this.values(box),
      facts([
        ...Object.entries(box.attrs ?? {}),
        !box.attrs && ["operators", box.ops],
        box.parameter_count > 0 && ["parameters", box.parameter_count.toLocaleString("en")],
        box.op && ["id", box.node],
      ]),
      box.generated &&
        h(
          "details",
          { open: true },
          h("summary", "As CUDA: one thread for each element"),
          h("pre.th-code", box.generated),
        ),
      source && h("details", h("summary", `How ${box.op} is defined`), h("pre.th-code", source)),
      source && this.kernels(box, scene),
    );
  }

  /** The primitives of an operator and their kernels, which are fetched when it is unfolded. */
  kernels(box, scene) {
    const list = h(".th-kernels");
    const ontoggle = this.view.guarded(async () => {
      if (list.hasChildNodes()) return;
      const found = await this.view.request("kernels", { id: box.node, stage: scene.stage });
      fill(list, found.length ? found.map(kernel) : h(".th-muted", "It launches none itself."));
    });
    return h("details", { ontoggle }, h("summary", "Its kernels"), list);
  }

  values(box) {
    if (this.view.data.no_values) return h(".th-muted", this.view.data.no_values);
    const panel = h(".th-panel");
    const choices = [
      ...box.shapes.map((shape, i) => [
        box.node,
        i,
        box.shapes.length > 1 ? `output ${i}` : "output",
      ]),
      ...box.parameters.map(([id, shape]) => [id, 0, `${id.split(".").at(-1)} ${shape}`]),
    ];
    const which = h(
      "select",
      { "aria-label": "array", hidden: choices.length < 2, onchange: () => show() },
      choices.map(([, , label]) => h("option", label)),
    );
    let latest;
    const show = (this.refresh = this.view.guarded(async () => {
      const [id, output] = choices[Math.max(which.selectedIndex, 0)];
      const { tab } = this;
      const iteration = id === box.node ? this.iterationOf(box) : [];
      const asked = (latest = this.view.request("value", {
        id,
        output,
        iteration,
        grads: tab === "Gradient",
      }));
      const content = await asked.then(
        (found) =>
          found
            ? [h(".th-muted.th-about", `${tab} ${found.about}.`), valuePanel(found)]
            : h(".th-muted", "No gradient reaches this."),
        (error) =>
          error instanceof Refusal ? h(".th-muted", error.message) : Promise.reject(error),
      );
      if (asked === latest) fill(panel, content);
    }));
    show();
    return h(
      ".th-value",
      h(
        ".th-choice",
        tabs(["Value", "Gradient"], this.tab, (tab) => ((this.tab = tab), show())),
        which,
      ),
      panel,
    );
  }
}
