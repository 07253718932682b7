// A bar chart over time. Pointing at a bar, or moving along it with the arrow keys, reads it out.

import { fill, h, svg } from "./dom.js";
import { clock } from "./format.js";

/** The top of the axis: the next of 2, 4, 6, 10, 20 and so on, so that the middle tick is a whole number. @param {number} value */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return ([2, 4, 6, 10].find((step) => step * power >= value) ?? 10) * power;
}

/**
 * @typedef {Schemas["Point"]} Point
 * @param {object} kind
 * @param {string} kind.title
 * @param {[string, (point: Point) => number | null][]} kind.series Each with its class, the rearmost first.
 * @param {(value: number) => string} kind.tick
 * @param {(points: Point[]) => [string, string]} kind.read A figure and its caption, for all points or for one.
 */
export function chart({ title, series, tick, read }) {
  const readout = h("p", "readout");
  const ticks = h("div", "ticks");
  const times = h("div", "times");
  const plot = svg("svg", { preserveAspectRatio: "none", role: "img", tabindex: 0, "aria-label": title });
  /** @type {Point[]} */
  let points = [];
  /** The index of the bar that is pointed at, or -1. */
  let pointed = -1;

  const draw = (fresh = points) => {
    points = fresh;
    const top = ceiling(Math.max(...points.flatMap((point) => series.map(([, value]) => value(point) ?? 0))));
    const [figure, caption] = read(pointed < 0 ? points : [points[pointed]]);
    fill(
      readout,
      h("strong", "", figure),
      h("span", "muted", caption, pointed >= 0 && ` · ${clock(points[pointed].from_ms)}`),
    );
    fill(
      ticks,
      [top, top / 2, 0].map((value) => h("span", "", value ? tick(value) : "0")),
    );
    fill(
      times,
      [0, points.length / 2, points.length - 1].map((at) => h("span", "", clock(points[at].from_ms))),
    );
    plot.setAttribute("viewBox", `0 0 ${points.length} 100`);
    fill(
      plot,
      pointed >= 0 && svg("rect", { class: "pointed", x: pointed, width: 1, height: 100 }),
      svg("path", { class: "grid", d: [0, 50, 100].map((y) => `M0 ${y}h${points.length}`).join("") }),
      series.map(([look, value]) =>
        points.map((point, at) => {
          const height = Math.max(1.5, ((value(point) ?? 0) / top) * 100);
          return (
            Boolean(value(point)) && svg("rect", { class: look, x: at + 0.12, y: 100 - height, width: 0.76, height })
          );
        }),
      ),
    );
  };
  const point = (/** @type {number} */ at) => {
    pointed = Math.min(at, points.length - 1);
    draw();
  };
  plot.addEventListener("pointermove", (event) => {
    const { left, width } = plot.getBoundingClientRect();
    const { clientX } = /** @type {PointerEvent} */ (event);
    point(Math.floor(((clientX - left) / width) * points.length));
  });
  plot.addEventListener("keydown", (event) => {
    const { key } = /** @type {KeyboardEvent} */ (event);
    if (key === "ArrowLeft") point((pointed < 0 ? points.length : pointed) - 1);
    if (key === "ArrowRight") point(pointed + 1);
  });
  for (const leaving of ["pointerleave", "blur"]) plot.addEventListener(leaving, () => point(-1));
  return {
    element: h("section", "card chart", h("h3", "", title), readout, h("div", "plot", ticks, plot, times)),
    draw,
  };
}
