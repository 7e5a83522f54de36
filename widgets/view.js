// What all views share: the frame, talking to the kernel, the selection and the keyboard.
// Users' text only ever becomes text nodes and attribute values.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "circle", "line", "text", "title"]);
const GLYPHS = { ok: "✓", fail: "✗", warn: "!" };
const PATIENCE = 500; // milliseconds before we say that the kernel is busy
const WATCH = 1000; // milliseconds between looks at whether the kernel is still there
const REVIVE = "Its kernel is gone. Run the notebook down to this cell for the live view.";

/** Make an element: `h("button.th-link", {onclick}, "text", child)`. Falsy children are dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== undefined && value !== null && value !== false)
        element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Three digits at most. NaN and infinity arrive from the kernel as text. */
export function number(given) {
  if (given === null || given === undefined) return "";
  const value = Number(given);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const size = Math.abs(value);
  return size === 0 || (size >= 1e-3 && size < 1e3)
    ? String(+value.toPrecision(3))
    : value.toExponential(1);
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The button that lists the keys, at the far end of a bar. */
export const keysButton = (view) => [
  h(".th-spacer"),
  h("button", { title: "Keys", onclick: () => view.toggleHelp() }, "?"),
];

/** Buttons of which one is pressed. */
export function tabs(names, chosen, choose) {
  const press = (name) =>
    buttons.forEach((b, i) => b.setAttribute("aria-pressed", names[i] === name));
  const buttons = names.map((name) =>
    h("button", { onclick: () => (press(name), choose(name)) }, name),
  );
  press(chosen);
  return h(".th-tabs", buttons);
}

/** Names and values in two columns. */
export function facts(pairs) {
  return h(
    ".th-facts",
    pairs.filter(Boolean).map((pair) => pair.map((part) => h("", part))),
  );
}

export function sourceLine(place, code) {
  return h("", h(".th-muted", place), code && h("pre.th-code", code));
}

/** Scroll `pane`, and never the notebook, until `element` shows. */
export function scrollTo(pane, element, margin = 28) {
  const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  const needed = (low, high) =>
    low < margin ? low - margin : Math.min(Math.max(high + margin, 0), low - margin);
  pane.scrollTop += needed(inner.top - outer.top, inner.bottom - outer.bottom);
  if (inner.width < outer.width)
    pane.scrollLeft += needed(inner.left - outer.left, inner.right - outer.right);
}

/** Call `action` once `element` has a size. A notebook may draw a view before it shows it. */
export function whenShown(element, action) {
  const observer = new ResizeObserver(
    () => element.clientWidth > 0 && (observer.disconnect(), action()),
  );
  observer.observe(element);
}

/** Something that the kernel could not do, for a reason that the user should read. */
export class Refusal extends Error {}

/** The parts of a view's frame, and its line to the kernel. */
class View {
  constructor(model, data) {
    Object.assign(this, { model, data, pending: new Map(), handlers: {}, keymap: {}, ends: [] });
    this.notes = h(
      ".th-notes",
      (data.notes ?? []).map((note) => h("span", note)),
    );
    this.verdict = h(".th-verdict");
    this.banner = h(".th-outdated", { role: "status" });
    this.bar = h(".th-bar");
    this.main = h(".th-main", { tabindex: 0, role: "group", "aria-label": data.verdict });
    this.side = h(".th-side");
    this.waiting = h(".th-waiting", { role: "status" });
    this.help = h(".th-help", { hidden: "" });
    this.announcer = h(".th-announcer", { "aria-live": "polite" });
    this.body = h(".th-body", this.main, this.side);
    // JupyterLab leaves the keys to us only if the focused element itself says so.
    const onfocusin = ({ target }) => target.setAttribute("data-lm-suppress-shortcuts", "true");
    this.root = h(
      ".th-view",
      { onfocusin, onkeydown: (event) => this.pressed(event) },
      this.banner,
      this.verdict,
      this.notes,
      this.bar,
      this.body,
      this.waiting,
      this.help,
      this.announcer,
    );
    this.say(data.verdict, data.status);
    this.listen("msg:custom", (message, buffers) => this.received(message, buffers));
    this.listen("change:_outdated", () => this.markOutdated());
    this.markOutdated();
    this.key("?", "list the keys", () => this.toggleHelp());
    this.key("Escape", "leave the view", () => this.leave());
  }

  say(verdict, status) {
    fill(this.verdict, GLYPHS[status] && h(`span.th-glyph.th-${status}`, GLYPHS[status]), verdict);
  }

  /** The kernel gives a reason while what is drawn is no longer true. */
  markOutdated() {
    const reason = this.model.get("_outdated");
    const onclick = this.guarded(() => this.request("renew"));
    const remedy = this.data.can_renew ? h("button", { onclick }, "Refresh") : "Run the cell again.";
    this.root.toggleAttribute("data-outdated", Boolean(reason));
    fill(this.banner, reason && [h("b", "Out of date:"), ` ${reason}. `, remedy]);
  }

  /** Send to the kernel, which may turn out to be gone. */
  tell(name, parameters = {}, id = undefined) {
    try {
      if (!this.model.offline) this.model.send({ id, name, arguments: parameters });
    } catch {
      this.onLost?.();
    }
  }

  listen(event, handler) {
    this.model.on(event, handler);
    this.ends.push(() => this.model.off(event, handler));
  }

  /** Call `handler(content)` whenever Python calls `widget._push(event, content)`. */
  on(event, handler) {
    this.handlers[event] = this.guarded(handler);
  }

  /** Ask the report's `_on_<name>` method. The root has `data-done` while nothing is pending. */
  request(name, parameters = {}) {
    if (this.model.offline) return Promise.reject(new Refusal("This needs a running notebook."));
    const id = Math.random().toString(36).slice(2);
    const timer = setTimeout(() => fill(this.waiting, "Waiting for the running cell…"), PATIENCE);
    delete this.root.dataset.done;
    return new Promise((resolve, reject) => {
      this.pending.set(id, { resolve, reject, timer });
      this.tell(name, parameters, id);
    });
  }

  received(message, buffers) {
    const content = withArrays(message.content, buffers);
    if (message.event) return this.handlers[message.event]?.(content);
    const asker = this.pending.get(message.reply);
    if (!asker) return; // the same widget may be shown twice
    this.pending.delete(message.reply);
    clearTimeout(asker.timer);
    if (!this.pending.size) fill(this.waiting);
    if ("refusal" in message) asker.reject(new Refusal(message.refusal));
    else if ("bug" in message)
      asker.reject(Object.assign(new Error(message.bug), { stack: message.traceback }));
    else asker.resolve(content);
    setTimeout(() => this.settle());
  }

  settle() {
    if (!this.pending.size) this.root.dataset.done = "true";
  }

  /** Wrap a handler so that what goes wrong in it is shown. */
  guarded(handler) {
    return async (...given) => {
      try {
        return await handler(...given);
      } catch (error) {
        this.complain(error);
      }
    };
  }

  complain(error) {
    if (error instanceof Refusal) {
      fill(this.waiting, error.message);
      setTimeout(() => this.pending.size || fill(this.waiting), 4000);
    } else {
      this.root.querySelector(".th-bug")?.remove();
      this.bar.after(
        h(
          "details.th-bug",
          h("summary", `This view has a bug: ${error.message}`),
          h("pre.th-code", error.stack),
        ),
      );
    }
  }

  get selected() {
    return this.model.get("selected");
  }

  /** Select a node in every view of this network. */
  select(id) {
    this.announcer.textContent = id ? `Selected ${id}` : "";
    this.selecting = true;
    this.model.set("selected", id);
    this.selecting = false;
    this.model.save_changes();
  }

  /** Call `handler(id)` when another view, or Python, selects a node. */
  onSelect(handler) {
    this.listen("change:selected", () => this.selecting || this.guarded(handler)(this.selected));
  }

  key(name, meaning, handler) {
    this.keymap[name] = { meaning, handler: this.guarded(handler) };
  }

  pressed(event) {
    const typing =
      event.target.matches("input, select") ||
      (event.key === "Enter" && event.target !== this.main);
    if (event.ctrlKey || event.metaKey || event.altKey || (typing && event.key !== "Escape"))
      return;
    if (!this.keymap[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    this.keymap[event.key].handler(event);
  }

  toggleHelp() {
    const names = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
    fill(
      this.help,
      facts(Object.entries(this.keymap).map(([key, { meaning }]) => [names[key] ?? key, meaning])),
    );
    this.help.hidden = !this.help.hidden;
  }

  leave() {
    if (!this.help.hidden) return this.toggleHelp();
    if (document.activeElement !== this.main) return this.main.focus({ preventScroll: true });
    this.main.blur();
    this.root.closest(".jp-Cell")?.focus({ preventScroll: true });
  }
}

function withArrays(content, buffers) {
  if (content === null || typeof content !== "object" || !buffers?.length) return content;
  if ("$buffer" in content)
    return new Float32Array(bytesOf(buffers[content.$buffer]).slice().buffer);
  for (const key of Object.keys(content)) content[key] = withArrays(content[key], buffers);
  return content;
}

function bytesOf(data) {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

function unpack(payload) {
  const stream = new Blob([bytesOf(payload)])
    .stream()
    .pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** After a restart or a shutdown, or in a notebook that was saved with its widgets' state. */
async function kernelIsGone(model) {
  try {
    const { comm, comm_live } = await model.widget_manager.get_model(model.get("_own_id"));
    return comm_live === false || Boolean(comm?.jsServicesComm?.isDisposed);
  } catch {
    return false; // only Jupyter's own widget manager can say
  }
}

/** A widget module from `draw(view, data, memory)`. `memory` outlives a redraw from Python. */
export function defineView(draw) {
  function render({ model, el }) {
    const [memory, picture] = [{}, `.${CSS.escape(model.get("_picture_class"))}`];
    let view, lost;
    const end = () => view?.ends.forEach((each) => each());
    // The saved picture takes the view's place. A widget in a box has none, and only says so.
    function onLost() {
      lost = true;
      clearInterval(watch);
      end();
      if (document.querySelector(picture)) return fill(el);
      view.body.inert = view.bar.inert = true;
      view.root.toggleAttribute("data-outdated", true);
      fill(view.banner, REVIVE);
    }
    const watch = setInterval(async () => view && (await kernelIsGone(model)) && onLost(), WATCH);
    async function start() {
      const data = await unpack(model.get("_payload"));
      if (lost) return;
      end();
      view = Object.assign(new View(model, data), { onLost });
      const hidePicture = h("style", `${picture} { display: none !important; }`);
      el.classList.add("th-host");
      fill(el, hidePicture, view.root);
      if ("bug" in data) view.complain({ message: data.bug, stack: data.traceback });
      else await view.guarded(draw)(view, data, memory);
      view.settle();
    }
    start();
    model.on("change:_payload", start);
    return () => (end(), clearInterval(watch), model.off("change:_payload", start));
  }
  return { render };
}

/** Stands in for the widget's model in a saved page. */
export function withoutKernel(payload) {
  const traits = {
    _payload: Uint8Array.from(atob(payload), (c) => c.charCodeAt(0)),
    _picture_class: "th-static",
  };
  const nothing = () => {};
  const set = (name, value) => (traits[name] = value);
  return {
    offline: true,
    get: (name) => traits[name],
    set,
    on: nothing,
    off: nothing,
    save_changes: nothing,
  };
}
