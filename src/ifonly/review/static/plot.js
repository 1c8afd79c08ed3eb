// Scales, axes and lines that the signal charts and the unit's course share.

import { svg } from "./dom.js";

export const MARGIN = { left: 58, right: 14, top: 6, bottom: 20 };

export function scale(low, high, from, to) {
  const map = (value) => from + ((value - low) / (high - low)) * (to - from);
  map.invert = (place) => low + ((place - from) / (to - from)) * (high - low);
  return Object.assign(map, { low, high, from, to });
}

/** The range of some series, with a margin. */
export function extent(series) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of series) {
    for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.01 || 1;
  return [low - margin, high + margin];
}

/** About `count` round numbers within a scale, no closer than `finest`. */
export function ticks({ low, high }, count, finest = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = Math.max(finest, power * [1, 2, 5, 10].find((k) => k * power >= (high - low) / count));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

export const rounded = (value, digits = 10) => String(Number(value.toPrecision(digits)));

/** A number, or an ISO date without its idle zeros. */
export const showTime = (time) =>
  typeof time === "number"
    ? rounded(time, 7 + 6 * Number.isInteger(time))
    : time.replace(/\.0+$/, "").replace(/(T\d\d:\d\d):00$/, "$1").replace("T00:00", "").replace("T", " ");

/** Grid lines and labels. `marks` are pairs of a place on `x` and its text. */
export function axes(x, y, marks) {
  const levels = ticks(y, 5).flatMap((value) => [
    svg("line", { class: "grid", x1: x.from, x2: x.to, y1: y(value), y2: y(value) }),
    svg("text", { x: x.from - 8, y: y(value) + 4, "text-anchor": "end" }, rounded(value)),
  ]);
  const fits = ([place, text]) => x(place) + 3.2 * text.length < x.to + MARGIN.right;
  const label = ([place, text]) => svg("text", { x: x(place), y: y.from + 14, "text-anchor": "middle" }, text);
  return [...levels, ...marks.filter(fits).map(label)];
}

export const path = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;
