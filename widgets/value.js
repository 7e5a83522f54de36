// Colours for numbers, and the panel that shows one array.
import { clamp, h, number } from "./view.js";

const CIVIDIS = [
  [0, 34, 78],
  [67, 78, 108],
  [125, 124, 120],
  [188, 174, 108],
  [254, 232, 56],
];
const SIGNED = [
  [0, 114, 178],
  [225, 225, 225],
  [213, 94, 0],
];
const [PANEL_WIDTH, PANEL_HEIGHT] = [272, 150];

function blend(stops, share) {
  const place = clamp(share, 0, 1) * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return stops[low].map((part, i) => Math.round(part + (stops[low + 1][i] - part) * (place - low)));
}

/** `[r, g, b]` for a share from 0 to 1. */
export const magnitudeColour = (share) => blend(CIVIDIS, share);
/** `[r, g, b]` for a share from -1 to 1: blue, grey, orange. */
const signedColour = (share) => blend(SIGNED, (share + 1) / 2);

/** Statistics, heat maps and a histogram, from the kernel's `summary(array)`. */
export function valuePanel(found) {
  if (found.shape.includes(0))
    return h(".th-muted", `An empty array of shape ${found.shape.join("×")}.`);
  const counts = [
    ["NaN", found.nan],
    ["infinite", found.inf],
  ].filter(([, count]) => count);
  const line =
    found.histogram &&
    `mean ${number(found.mean)} · std ${number(found.std)} · zeros ${Math.round(found.zeros * 100)}%`;
  const remarks = [
    found.slice,
    found.pooled && "pooled by largest magnitude",
    found.sampled && "statistics of a sample",
  ];
  const caption = h(".th-muted", remarks.filter(Boolean).join(" · ") || "\u00a0");
  return h(
    ".th-value",
    h(
      ".th-stats",
      line,
      counts.map(([name, count]) => h("b.th-fail", ` ✗ ${count.toLocaleString("en")} ${name}`)),
      found.first_bad?.length > 0 &&
        h("span.th-fail", `, first at [${found.first_bad.join(", ")}]`),
    ),
    heatMap(found, caption),
    caption,
    found.histogram && histogram(found),
  );
}

function heatMap({ tile, tile_shape: [facets, rows, columns], shape, pooled, min, max }, caption) {
  const fit = (count) =>
    Math.min(PANEL_WIDTH / (count * columns), PANEL_HEIGHT / (Math.ceil(facets / count) * rows));
  const across = Array.from({ length: facets }, (_, i) => i + 1).reduce((best, count) =>
    fit(count) > fit(best) ? count : best,
  );
  const [width, height] = [across * (columns + 1) - 1, Math.ceil(facets / across) * (rows + 1) - 1];
  const scale = Math.min(PANEL_WIDTH / width, PANEL_HEIGHT / height, 24);
  const style = `width:${Math.max(width * scale, 24)}px;height:${Math.max(height * scale, 16)}px`;
  const canvas = h("canvas", { width, height, style, role: "img", "aria-label": "heat map" });
  const image = new ImageData(width, height);
  const largest = Math.max(Math.abs(min), Math.abs(max)) || 1;
  tile.forEach((value, i) => {
    const facet = Math.floor(i / (rows * columns));
    const x = (facet % across) * (columns + 1) + (i % columns);
    const y = Math.floor(facet / across) * (rows + 1) + (Math.floor(i / columns) % rows);
    const hatch = (x + y) % 2 ? [0, 0, 0] : [204, 121, 167];
    const colour = !Number.isFinite(value)
      ? hatch
      : (min < 0 ? signedColour : magnitudeColour)(value / largest);
    image.data.set([...colour, 255], 4 * (y * width + x));
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  const resting = caption.textContent;
  canvas.onmouseleave = () => (caption.textContent = resting);
  canvas.onmousemove = (event) => {
    const x = Math.floor((event.offsetX / canvas.clientWidth) * width);
    const y = Math.floor((event.offsetY / canvas.clientHeight) * height);
    const facet = Math.floor(y / (rows + 1)) * across + Math.floor(x / (columns + 1));
    const [row, column] = [y % (rows + 1), x % (columns + 1)];
    if (facet >= facets || row >= rows || column >= columns) return;
    const index = [...shape.map(() => 0), facet, row, column].slice(3);
    const value = +tile[(facet * rows + row) * columns + column].toPrecision(6);
    caption.textContent = pooled ? `largest here: ${value}` : `[${index.join(", ")}] = ${value}`;
  };
  return canvas;
}

function histogram({ histogram: counts, min, max }) {
  const [step, tallest] = [PANEL_WIDTH / counts.length, Math.sqrt(Math.max(...counts))];
  const bars = counts.map((count, i) => {
    const height = count && Math.max((30 * Math.sqrt(count)) / tallest, 1);
    return h(
      "rect",
      { x: i * step, y: 30 - height, width: step - 1, height },
      h("title", `${count} values`),
    );
  });
  return h(
    "svg.th-plot",
    { width: PANEL_WIDTH, height: 44, role: "img", "aria-label": "histogram" },
    bars,
    h("text", { y: 42 }, number(min)),
    h("text", { x: PANEL_WIDTH, y: 42, "text-anchor": "end" }, number(max)),
  );
}
