// The model's answers over a unit's life, with its episodes as links.

import { html, show, svg } from "./dom.js";
import { MARGIN, axes, extent, path, rounded, scale, showTime, ticks } from "./plot.js";

const HEIGHT = 140;

/** Gives a function that draws a course in `place`, with one case and one time marked. */
export function courseChart(place) {
  let shown = [];
  const draw = () => shown[0] && place.clientWidth && show(place, ...drawing(place.clientWidth, ...shown));
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(place);
  return (...values) => {
    shown = values;
    draw();
  };
}

function drawing(width, { points, episodes, measure, share, threshold }, current, time) {
  const dated = typeof points[0][0] === "string";
  const at = (time) => (dated ? Date.parse(time.includes("T") ? `${time.slice(0, 23)}Z` : time) : time);
  const x = scale(at(points[0][0]), at(points.at(-1)[0]), MARGIN.left, width - MARGIN.right);
  // A fault can take a score so far that the threshold would lie flat on the axis.
  const ceiling = threshold > 0 ? 5 * threshold : Infinity;
  const levels = points.map(([, level]) => Math.min(level, ceiling));
  const [low, high] = share ? [-0.05, 1.05] : extent([levels, threshold === null ? [] : [threshold]]);
  const y = scale(low, high, HEIGHT - MARGIN.bottom, MARGIN.top);
  const spacing = Math.ceil(points.length / (width / 190));
  const marks = dated
    ? points.filter((_, i) => i % spacing === 0).map(([time]) => [at(time), showTime(time)])
    : ticks(x, width / 90).map((time) => [time, showTime(time)]);
  const band = ({ id, name, first, last, answer }) => {
    const [left, right] = [Math.max(x.from, x(at(first))) - 2, Math.min(x.to, x(at(last))) + 2];
    return right > left && svg("a", { href: `#${id}`, "aria-label": name }, svg("title", {}, name), svg("rect", {
      class: `episode ${answer} ${id === current ? "current" : ""}`, x: left, width: right - left, y: y.to, height: y.from - y.to,
    }));
  };
  const now = time !== undefined && (levels[points.findIndex(([moment]) => at(moment) >= at(time))] ?? levels.at(-1));
  const caption = [
    `${measure}, window by window${levels.includes(ceiling) ? `, cut off at ${rounded(ceiling, 3)}` : ""}.`,
    threshold !== null && "The dashed line is its threshold.",
    episodes.length && "Shaded stretches are alarms: pick one to open it.",
  ];
  return [
    html("p", { class: "muted" }, caption.filter(Boolean).join(" ")),
    svg(
      "svg",
      { width, height: HEIGHT },
      axes(x, y, marks),
      episodes.map(band),
      threshold !== null && svg("line", { class: "threshold", x1: x.from, x2: x.to, y1: y(threshold), y2: y(threshold) }),
      svg("path", { class: "line recorded", d: path(points.map(([time], i) => [x(at(time)), y(levels[i])])) }),
      now !== false && svg("circle", { class: "now", cx: x(at(time)), cy: y(now), r: 5 }),
    ),
  ];
}
