// The training monitor.
import { picture } from "./chart.js";
import { defineView, fill, h, keysButton, number } from "./view.js";

export default defineView((view, data) => {
  let [latest, room] = [data, 0];
  const order = view.guarded((kind, value) => view.request("order", { kind, value }));
  const toggle = () => order(latest.state === "paused" ? "resume" : "pause");
  const buttons = [
    h("button.th-toggle", { onclick: toggle }),
    ...["Step", "Stop"].map((name) =>
      h("button", { onclick: () => order(name.toLowerCase()) }, name),
    ),
  ];
  const rate = h("output");
  const chosen = () => +(10 ** slider.value).toPrecision(2);
  const power = Math.log10(data.controls?.lr || 1e-3);
  const slider = h("input", {
    type: "range",
    min: Math.min(-5, Math.floor(power) - 1),
    max: Math.max(1, Math.ceil(power) + 1),
    step: 0.05,
    oninput: () => ((slider.dataset.held = "true"), fill(rate, number(chosen()))),
    onchange: () => (delete slider.dataset.held, order("lr", chosen())),
  });

  function show(next) {
    latest = next;
    const { state, controls } = next;
    view.root.dataset.state = state;
    view.say(next.verdict, next.status);
    fill(view.notes, next.notes.join("\n"));
    fill(view.main, picture(next.svg));
    if (!controls) return;
    const over = view.model.offline || !["running", "paused"].includes(state);
    fill(buttons[0], state === "paused" ? "Resume" : "Pause");
    buttons.forEach((button) => (button.disabled = over));
    Object.assign(slider, { disabled: over || Boolean(controls.no_lr), title: controls.no_lr });
    if (!slider.dataset.held && controls.lr !== null)
      ((slider.value = Math.log10(controls.lr || 1e-30)), fill(rate, number(controls.lr)));
  }

  view.root.classList.add("th-monitor");
  view.on("latest", show);
  if (data.controls) {
    fill(
      view.bar,
      h(".th-tabs", buttons),
      data.controls.lr !== null && h("label", "learning rate", slider, rate),
      keysButton(view),
    );
    view.key("p", "pause or resume", toggle);
    view.key("]", "one step", () => order("step"));
    view.key("s", "stop", () => order("stop"));
    view.key("ArrowUp", "double the learning rate", () => order("lr", latest.controls.lr * 2));
    view.key("ArrowDown", "halve the learning rate", () => order("lr", latest.controls.lr / 2));
  }
  show(data);
  // The kernel draws to the view's width. The run may also have moved on before this was drawn.
  const resized = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width && contentRect.width !== room)
      view.tell("catch_up", { room: (room = contentRect.width) });
  });
  resized.observe(view.main);
  view.ends.push(() => resized.disconnect());
});
