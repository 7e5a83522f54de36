// Pictures and amounts. A picture is drawn, and its text escaped, in the kernel.

/** An element from the kernel's SVG. Its hatching gets an id that no other view has. */
export function picture(source) {
  const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
  const id = `th-hatch-${Math.random().toString(36).slice(2)}`;
  svg.querySelector("pattern")?.setAttribute("id", id);
  for (const each of svg.querySelectorAll(".hatched")) each.setAttribute("fill", `url(#${id})`);
  return svg;
}

/** Where a pointer is, in the picture's own units. */
export function pointIn(svg, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
    svg.getScreenCTM().inverse(),
  );
  return [x, y];
}

/** Follow a drag: `moved(event)` on the way, and `ended(event)` once. */
export function dragging(moved, ended = () => {}) {
  addEventListener("pointermove", moved);
  addEventListener(
    "pointerup",
    (event) => (removeEventListener("pointermove", moved), ended(event)),
    { once: true },
  );
}

/** While `task` is busy, only the latest call waits its turn. */
export function latestOnly(task) {
  let [busy, waiting] = [false, null];
  return async (...given) => {
    waiting = given;
    if (busy) return;
    busy = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await task(...next);
      }
    } finally {
      busy = false;
    }
  };
}

const inUnits = (units) => (amount) => {
  const [size, name] = units.find(([each]) => amount >= 0.9995 * each) ?? units.at(-1);
  return amount ? `${+(amount / size).toPrecision(3)} ${name}` : "0";
};
export const bytes = inUnits([
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
  [1, "B"],
]);
export const seconds = inUnits([
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "µs"],
]);
