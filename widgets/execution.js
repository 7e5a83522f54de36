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
  };
}

function account({ compiled, guards, failed, reason, source }, open) {
  if (!compiled)
    return [
      `Hybridized, but it runs eagerly: ${reason}.`,
      source && [` ${source.place}: `, h("code", source.code)],
    ];
  if (!guards.length) return "Hybridized: it has not been compiled yet.";
  return h(
    "details",
    { open },
    h(
      "summary",
      `Hybridized: it runs compiled while ${guards.length} guards hold.`,
      failed && ` The last to fail: ${failed}.`,
    ),
    h(
      "ul",
      guards.map((guard) => h("li", guard)),
    ),
  );
}
