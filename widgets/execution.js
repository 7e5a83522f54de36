// The graph inspector's note on how a hybridized block runs.
import { fill, h } from "./view.js";

/** Adds the note to a view. Returns a function that takes the kernel's `Execution`, or null. */
export function executionNote(view) {
  const note = h(".th-execution");
  let shown;
  view.notes.after(note);
  return (execution) => {
    if (JSON.stringify(execution) === shown) return;
    shown = JSON.stringify(execution);
    fill(note, execution && account(execution, note.querySelector("details")?.open));
    // This line says what a hybridized block does, so the remark on what it would do is not needed.
    for (const remark of view.notes.children)
      if (remark.textContent.endsWith("so hybridize() leaves it eager."))
        remark.style.display = execution?.reason && !execution.for_now ? "none" : "";
  };
}

function account({ compiled, guards, failed, reason, source, for_now }, open) {
  const last = failed && ` The last guard to fail: ${failed}.`;
  if (!compiled)
    return [
      for_now
        ? `Hybridized. Its latest call ran eagerly, and a later one may be compiled: ${reason}.`
        : `Hybridized, but it runs eagerly: ${reason}.`,
      source && [` In ${source.place}: `, h("code", source.code)],
      last && h("div", last),
    ];
  if (!guards.length) return "Hybridized: it holds no compiled graph at present.";
  return h(
    "details",
    { open },
    h("summary", "Hybridized: it runs compiled while its guards hold.", last),
    h(
      "ul",
      guards.map((guard) => h("li", guard)),
    ),
  );
}
