// What the table views share: one selected row, and moving it by keyboard.
import { clamp, scrollTo } from "./view.js";

/** Rows are `tr` elements with a `data-id`. `onPick(id)` is told when the arrow keys reach one. */
export function selectableRows(view, onPick) {
  const rows = () => [...view.main.querySelectorAll("tr[data-id]")];
  let current;
  function mark(id) {
    current = id;
    for (const row of rows()) {
      row.setAttribute("aria-selected", row.dataset.id === id);
      if (row.dataset.id === id) scrollTo(view.main, row);
    }
  }
  function move(by) {
    const ids = rows().map((row) => row.dataset.id);
    const next = ids[clamp(ids.indexOf(current) + by, 0, ids.length - 1)];
    if (next !== undefined) return (mark(next), onPick(next));
  }
  view.key("ArrowDown", "next row", () => move(1));
  view.key("ArrowUp", "previous row", () => move(-1));
  return { mark, current: () => current };
}
