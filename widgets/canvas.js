// One scene of a graph: its picture, folding, zoom, selection and moving by keyboard.
import { dragging, picture } from "./chart.js";
import { clamp, fill, h, scrollTo } from "./view.js";

const LEAST_READABLE_ZOOM = 0.7;

export class Canvas {
  /** `onPick(id)` is told of clicks, and `onDraw()` of each new picture. */
  constructor(view, onPick, onDraw = () => {}) {
    Object.assign(this, { view, onPick, onDraw, zoom: 1, current: null });
    this.pane = h(".th-canvas", {
      onclick: view.guarded((event) => this.clicked(event)),
      ondblclick: view.guarded(
        (event) => event.target.closest(".toggle") || this.toggle(this.idAt(event)),
      ),
      onpointerdown: (event) => this.drag(event),
    });
    this.pane.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey) return;
        event.preventDefault();
        this.setZoom(this.zoom * Math.exp(-event.deltaY / 500));
      },
      { passive: false },
    );
  }

  draw(scene) {
    this.scene = scene;
    this.svg = picture(scene.svg);
    fill(this.pane, this.svg);
    this.elements = new Map(
      [...this.svg.querySelectorAll("[data-id]")].map((e) => [e.dataset.id, e]),
    );
    this.edges = [...this.svg.querySelectorAll(".edge")];
    this.setZoom(this.zoom);
    this.mark(this.current);
    this.onDraw();
  }

  async load(changes) {
    const { stage, opened, top } = this.scene ?? {};
    this.draw(await this.view.request("scene", { stage, opened, top, ...changes }));
  }

  idAt(event) {
    return event.target.closest("[data-id]")?.dataset.id;
  }

  clicked(event) {
    const id = this.idAt(event);
    if (!id || this.dragged) return;
    return event.target.closest(".toggle") ? this.toggle(id) : this.onPick(id, this);
  }

  /** Fold or unfold a group, and keep it where it is on the screen. */
  async toggle(id) {
    const box = this.scene.boxes[id];
    if (!box) return;
    if (box.role === "node")
      return box.path.length > this.scene.above.length && this.toggle(box.path.at(-1)[0]);
    const opened = this.scene.opened.filter((each) => each !== id);
    const place = () => this.elements.get(id)?.querySelector(".toggle").getBoundingClientRect();
    const before = place();
    await this.load(box.members ? { opened: [...opened, id], reveal: [], focus: id } : { opened });
    const after = place();
    if (after) this.pane.scrollBy(after.left - before.left, after.top - before.top);
    if (after) this.onPick(id, this);
  }

  /** The box that shows a node: its own, or the folded group that holds it. */
  holder(id) {
    const { boxes } = this.scene;
    const find = (test) => Object.keys(boxes).find((key) => test(boxes[key], key));
    return (
      find((box, key) => key === id || box.members?.includes(id)) ??
      find(
        (box) =>
          (box.members || box.role === "node") && box.parameters.some(([name]) => name === id),
      )
    );
  }

  mark(id) {
    this.current = id;
    for (const [key, element] of this.elements) element.classList.toggle("selected", key === id);
    for (const edge of this.edges)
      edge.classList.toggle("selected", [edge.dataset.from, edge.dataset.to].includes(id));
  }

  show(id) {
    if (this.elements.has(id)) scrollTo(this.pane, this.elements.get(id));
  }

  /** Follow an arrow down or up, or go to the next box at the side. */
  move(down, right) {
    const boxes = [...this.elements.keys()].filter((id) => this.elements.get(id).matches(".box"));
    const [from, to] = down > 0 ? ["from", "to"] : ["to", "from"];
    let next =
      boxes.find((id) => this.scene.boxes[id].path.some(([group]) => group === this.current)) ??
      boxes[0];
    if (boxes.includes(this.current)) {
      const centre = (id) =>
        (({ x, y, width }) => [x + width / 2, y])(this.elements.get(id).getBBox());
      const [x, y] = centre(this.current);
      const distance = (id) => Math.hypot(centre(id)[0] - x, 4 * (centre(id)[1] - y));
      const candidates = down
        ? this.edges
            .filter((edge) => edge.dataset[from] === this.current)
            .map((edge) => edge.dataset[to])
        : boxes.filter((id) => (centre(id)[0] - x) * right > 20);
      next =
        candidates.sort((a, b) => distance(a) - distance(b))[0] ??
        boxes[boxes.indexOf(this.current) + down];
    }
    if (next) (this.onPick(next, this), this.show(next));
  }

  setZoom(zoom) {
    this.zoom = clamp(zoom, 0.1, 3);
    const { width, height } = this.svg.viewBox.baseVal;
    Object.assign(this.svg.style, {
      width: `${width * this.zoom}px`,
      height: `${height * this.zoom}px`,
    });
  }

  /** The zooms that would show all of the picture, and all of its width. */
  fittingZooms() {
    const { width, height } = this.svg.viewBox.baseVal;
    const across = Math.min((this.pane.clientWidth - 18) / width, 1);
    return [Math.min((this.pane.clientHeight - 8) / height, across), across];
  }

  /** All of it, or back to full size. */
  fit() {
    this.setZoom(this.zoom === 1 ? this.fittingZooms()[0] : 1);
  }

  /** A picture that nearly fits opens whole. */
  openingZoom() {
    return this.zoom === 1
      ? (this.fittingZooms().find((zoom) => zoom >= LEAST_READABLE_ZOOM) ?? 1)
      : this.zoom;
  }

  /** A wide picture opens on its first box, not on an empty corner. */
  centre(zoom = this.openingZoom()) {
    this.setZoom(zoom);
    const first =
      this.svg.querySelector(".box:is(.failed, .fused, .removed, .added)") ??
      this.svg.querySelector(".box");
    if (!first) return;
    const { x, width } = first.getBBox();
    this.pane.scrollLeft = (x + width / 2) * this.zoom - this.pane.clientWidth / 2;
    scrollTo(this.pane, first);
  }

  drag(start) {
    this.dragged = false;
    if (start.pointerType !== "mouse" || start.button || !this.svg.contains(start.target)) return;
    const move = (event) => {
      this.dragged ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
      if (this.dragged) this.pane.scrollBy(-event.movementX, -event.movementY);
    };
    dragging(move);
  }
}
