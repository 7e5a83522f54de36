// The backward stepper.
import { picture } from "./chart.js";
import { isRight } from "./guess.js";
import { valuePanel } from "./value.js";
import { clamp, defineView, fill, h, keysButton, scrollTo, sourceLine } from "./view.js";

export default defineView((view, data) => {
  if (!data.steps) return (view.body.hidden = true);
  const { steps, cards, quiz } = data;
  const svg = picture(data.svg);
  const boxes = new Map([...svg.querySelectorAll(".box")].map((box) => [box.dataset.id, box]));
  const chips = new Map(
    [...boxes].map(([id, box]) => [
      id,
      [...box.querySelectorAll("tspan.small")].find((each) => /^\s*‖?∂/.test(each.textContent)),
    ]),
  );
  const [answered, solved] = [new Map(), new Set()]; // of results, by "step part"; of whole steps
  let [current, byBlock] = [0, data.by_block];

  const scrubber = h("input", {
    type: "range",
    max: steps.length - 1,
    value: 0,
    "aria-label": "step",
    oninput: () => go(+scrubber.value),
  });
  const [place, score] = [h("span.th-place"), h("span.th-muted")];
  const go = view.guarded(
    (number) => (view.select(steps[clamp(number, 0, steps.length - 1)][0]), show(number)),
  );

  /** One step, or to the first step of the next or the previous block. */
  function move(by, wholeBlock) {
    let next = current + by;
    if (wholeBlock && by > 0) while (steps[next]?.[2] === steps[current][2]) next += 1;
    if (wholeBlock && by < 0) while (next > 0 && steps[next - 1][2] === steps[next][2]) next -= 1;
    return go(next);
  }

  function paint() {
    const labels = {};
    steps
      .slice(0, current + 1)
      .forEach(([, box, , own], i) =>
        Object.entries(own).forEach(
          ([id, words]) =>
            (labels[id] =
              quiz && !solved.has(i) && !(i === current && id === box)
                ? (labels[id] ?? "∂ ?")
                : words),
        ),
      );
    const [, active, , reached] = steps[current];
    const passed = new Set(steps.slice(0, current + 1).map(([, box]) => box));
    for (const [id, box] of boxes) {
      box.classList.toggle("selected", id === active);
      box.classList.toggle("reached", id in labels);
      if (chips.get(id)) chips.get(id).textContent = labels[id] ?? "∂";
    }
    for (const edge of svg.querySelectorAll(".edge")) {
      edge.classList.toggle("passed", passed.has(edge.dataset.to) && edge.dataset.from in labels);
      edge.classList.toggle("selected", edge.dataset.to === active && edge.dataset.from in reached);
    }
    if (boxes.has(active)) scrollTo(view.main, boxes.get(active), 70);
    const right = [...answered.values()].filter(Boolean).length;
    fill(score, answered.size > 0 && `${right} of ${answered.size} right`);
  }

  /** A number, a grid, or a line that unfolds into the value panel. */
  function shown(value, kind, position) {
    if (!value.shape) return h("b", value.text);
    if (value.grid)
      return h(
        ".th-grid",
        { style: `grid-template-columns: repeat(${value.grid[0].length}, auto)` },
        value.grid.flat().map((each) => h("", each)),
      );
    const [panel, number] = [h(""), current];
    const ontoggle = view.guarded(
      async () =>
        panel.firstChild ||
        fill(panel, valuePanel(await view.request("array", { number, kind, position }))),
    );
    return h("details", { ontoggle }, h("summary", value.text), panel);
  }

  function question(part, key) {
    const remark = h("span.th-fail", { role: "status" });
    const settle = (right) => {
      answered.set(key, answered.get(key) ?? right);
      solved.add(key);
      show(current).then(() =>
        (view.side.querySelector("input") ?? view.main).focus({ preventScroll: true }),
      );
    };
    const check = () =>
      isRight(guess.value, part)
        ? settle(true)
        : (answered.set(key, false), fill(remark, "✗ Not yet. The rule is ", part.formula));
    const guess = h("input", {
      type: "text",
      size: part.value.shape ? 18 : 10,
      placeholder: !part.value.shape ? "your guess" : part.answers.length ? "its numbers, or shape" : "its shape",
      "aria-label": part.slope,
      onkeydown: (event) => event.key === "Enter" && check(),
    });
    return h(
      ".th-part",
      h(
        ".th-question",
        `${part.slope} ${part.before ? "+=" : "="}`,
        guess,
        h("button", { onclick: check }, "Check"),
        h("button", { onclick: () => settle(false) }, "Show"),
      ),
      remark,
    );
  }

  function result(part, position) {
    const key = `${current} ${position}`;
    if (quiz && !solved.has(key)) return question(part, key);
    const sides = [...new Set([part.formula, part.arithmetic])].filter(
      (side) => side && side !== part.value.text,
    );
    const sum =
      part.before &&
      (part.value.shape
        ? ["With what arrived earlier: ", shown(part.after, "after", position)]
        : [
            `With what arrived earlier: ${part.before.text} + ${part.value.text} = `,
            shown(part.after),
          ]);
    return h(
      ".th-part",
      answered.get(key) && h("b.th-ok", "✓ "),
      part.slope,
      part.before ? " += " : " = ",
      sides.map((side) => `${side} = `),
      shown(part.value, "part", position),
      sum && h(".th-muted", sum),
    );
  }

  async function show(wanted) {
    const number = (current = clamp(wanted, 0, steps.length - 1));
    scrubber.value = number;
    fill(place, `step ${number + 1} of ${steps.length}`);
    [back.disabled, next.disabled] = [number === 0, number === steps.length - 1];
    if (view.root.contains(document.activeElement) && document.activeElement.disabled)
      view.main.focus({ preventScroll: true });
    const card = (cards[number] ??= await view.request("card", { number }));
    if (number !== current) return;
    if (card.parts.every((_, i) => solved.has(`${number} ${i}`))) solved.add(number);
    paint();
    const named = (name, ...value) => h("", `${name} = `, shown(...value));
    fill(
      view.side,
      h(
        ".th-title",
        card.forward,
        h(
          "span.th-muted",
          card.iteration.length > 0 && ` in iteration ${card.iteration.join(", ")}`,
        ),
      ),
      card.source && sourceLine(...card.source),
      h("", h(".th-heading", "Arrives"), named(card.incoming[0], card.incoming[1], "incoming")),
      card.saved.length > 0 &&
        h(
          "",
          h(".th-heading", "Saved from forward"),
          card.saved.map(([name, value], i) => named(name, value, "saved", i)),
        ),
      h(
        "",
        h(".th-heading", "Passes on"),
        card.parts.map(result),
        !card.parts.length && "Nothing: no gradient goes through it.",
        card.more > 0 && h(".th-muted", `and ${card.more} more`),
      ),
    );
  }

  const find = (test) =>
    [current + 1, 0]
      .map((from) => steps.findIndex((step, i) => i >= from && test(step)))
      .find((i) => i >= 0);
  const back = h("button", { onclick: () => move(-1, byBlock) }, "◀ Back");
  const next = h("button", { onclick: () => move(1, byBlock) }, "Next ▶");
  const hasBlocks = new Set(steps.map((step) => step[2])).size < steps.length;
  svg.onclick = ({ target }) => {
    const id = target.closest(".box")?.dataset.id;
    const found = find((step) => step[1] === id) ?? find((step) => id in step[3]);
    if (found !== undefined) go(found);
  };
  view.root.classList.add("th-stepper");
  fill(view.main, svg);
  fill(
    view.bar,
    h(".th-tabs", back, next),
    scrubber,
    place,
    hasBlocks &&
      h(
        "label",
        h("input", {
          type: "checkbox",
          checked: byBlock,
          onchange: ({ target }) => (byBlock = target.checked),
        }),
        "by block",
      ),
    data.first_nan !== null && h("button", { onclick: () => go(data.first_nan) }, "First NaN"),
    score,
    keysButton(view),
  );
  view.key("]", "next step", () => move(1, byBlock));
  view.key("[", "previous step", () => move(-1, byBlock));
  view.key("ArrowUp", "one operator further back", () => move(1, false));
  view.key("ArrowDown", "one operator towards the result", () => move(-1, false));
  view.key("}", "over this block", () => move(1, true));
  view.key("{", "previous block", () => move(-1, true));
  if (data.first_nan !== null) view.key("n", "first NaN", () => go(data.first_nan));
  view.onSelect(
    (id) => steps[current][0] !== id && show(find((step) => step[0] === id) ?? current),
  );
  return show(0).then(() => requestAnimationFrame(paint));
});
