// One channel: what was recorded, the edit, the normal range and the expert's own edit.

import { svg } from "./dom.js";
import { MARGIN, axes, extent, path, scale, showTime, ticks } from "./plot.js";

const HEIGHT = 138;

/** Returns the drawing with its scales. `range` holds the vertical scale still during a drag. */
export function drawChart({ channel, edited, stretches, mine, restored, donor, selection, times, zoom, width, range }) {
  const [start, stop] = zoom;
  const shown = [channel.values, edited, mine, restored, donor, ...(channel.normal ?? [])].filter(Boolean);
  const x = scale(start - 0.5, stop - 0.5, MARGIN.left, width - MARGIN.right);
  const [low, high] = range ?? extent(shown.map((values) => values.slice(start, stop)));
  const y = scale(low, high, HEIGHT - MARGIN.bottom, MARGIN.top);

  const points = (values, from = start, to = stop) => {
    const first = Math.max(start, from);
    return values.slice(first, Math.max(first, Math.min(stop, to))).map((v, i) => [x(first + i), y(v)]);
  };
  const line = (kind, along) => along.length && svg("path", { class: `line ${kind}`, d: path(along) });
  const changes = (kind, values) =>
    changedRuns(channel.values, values).map(([from, to]) => line(kind, points(values, from - 1, to + 1)));
  const box = (kind, stretch) => {
    const [left, right] = [x(Math.max(start, stretch.start) - 0.5), x(Math.min(stop, stretch.stop) - 0.5)];
    return right > left && svg("rect", { class: kind, x: left, width: right - left, y: y.to, height: y.from - y.to });
  };
  const [below, above] = channel.normal ?? [];
  const band = below && path([...points(below), ...points(above).reverse()]);
  const drawing = svg(
    "svg",
    { width, height: HEIGHT, "aria-hidden": true },
    axes(x, y, timeMarks(times, zoom, width)),
    band && svg("path", { class: "band normal", d: band }),
    stretches.map((stretch) => box("stretch", stretch)),
    donor && line("donor", points(donor)),
    restored && changes("restored", restored),
    edited && changes("edit", edited),
    mine && changes("mine", mine),
    line("recorded", points(channel.values)),
    selection && box("selection", selection),
  );
  return { drawing, x, y };
}

function changedRuns(real, edited) {
  const runs = [];
  edited.forEach((value, step) => {
    if (value === real[step]) return;
    if (runs.at(-1)?.[1] === step) runs.at(-1)[1]++;
    else runs.push([step, step + 1]);
  });
  return runs;
}

/** Round times where they are numbers, and evenly spaced samples where they are dates. */
function timeMarks(times, [start, stop], width) {
  const [low, high] = [times[start], times[stop - 1]];
  if (typeof low !== "number") {
    return ticks({ low: start, high: stop - 1 }, width / 190, 1).map((step) => [step, showTime(times[step])]);
  }
  const place = scale(low, high, start, stop - 1);
  return ticks(place, width / 90, Number.isInteger(low) && high - low >= stop - 1 - start ? 1 : 0)
    .map((time) => [place(time), showTime(time)]);
}
