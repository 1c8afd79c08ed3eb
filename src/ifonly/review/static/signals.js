// The stack of charts: which channels show, the zoom, and the pointer and keys on a chart.

import { drawChart } from "./chart.js";
import { $, clamp, counted, html } from "./dom.js";
import { rounded, showTime } from "./plot.js";
import { adjust, currentLevel, myEdit, reach, select, selection, startTrial } from "./trial.js";

const FEWEST_STEPS = 4;
const [FEWEST_CHARTS, MOST_CHARTS] = [2, 4]; // before "Show more"
let view, member, zoom, allChannels, drag;
let charts = [];

export function showSignals(shown, chosen) {
  const isNew = shown.id !== view?.id || shown.digest !== view.digest;
  [view, member] = [shown, chosen];
  if (isNew) {
    [zoom, allChannels, charts] = [[0, view.times.length], false, []];
    startTrial(view, draw);
  }
  $(".legend .donor").hidden = !view.donorName;
  $(".legend .restored").hidden = !view.diagnosis?.channels.length;
  $("#donor-name").textContent = `Real example: ${view.donorName}`;
  layOut();
  draw();
}

/** Causes, then edited channels by importance, then the others by how far they lie from normal. */
function layOut() {
  const own = [...Object.keys(myEdit()).map(Number), ...(selection ? [selection.channel] : [])];
  const leading = new Set([...(view.diagnosis?.channels ?? []), ...(member?.edits.map((edit) => edit.channel) ?? [])]);
  const order = [...new Set([...leading, ...view.telling])];
  const first = new Set([...order.slice(0, clamp(leading.size, FEWEST_CHARTS, MOST_CHARTS)), ...own]);
  const few = first.size;
  charts = (allChannels ? order : [...first]).map(makeChart);
  $("#charts").replaceChildren(...charts.map((chart) => chart.element));
  $("#all-channels").hidden = view.channels.length <= few;
  $("#all-channels").textContent = allChannels
    ? "Show fewer channels"
    : `Show ${counted(view.channels.length - few, "more channel")}`;
}

function makeChart(index) {
  const { name, unit } = view.channels[index];
  const chart = { index, readout: html("span"), canvas: html("div") };
  chart.element = html(
    "div",
    {
      class: "chart",
      tabindex: 0,
      role: "application",
      "aria-label": `${name}. The arrow keys select a stretch and change it.`,
      onpointerdown: (event) => press(chart, event),
      onpointermove: (event) => move(chart, event),
      onpointerleave: () => (chart.readout.textContent = ""),
      onlostpointercapture: () => release(),
      onkeydown: (event) => key(chart, event),
    },
    html("h3", {}, unit ? `${name} (${unit})` : name, chart.readout),
    chart.canvas,
  );
  return chart;
}

function draw() {
  const [mine, width] = [myEdit(), $("#charts").clientWidth];
  for (const chart of width ? charts : []) {
    const channel = view.channels[chart.index];
    const { drawing, x, y } = drawChart({
      channel, zoom, width,
      times: view.times,
      edited: member?.values[chart.index],
      stretches: member?.edits.filter((edit) => edit.channel === chart.index) ?? [],
      mine: mine[chart.index],
      restored: view.diagnosis?.restored[chart.index],
      donor: $("#donor").checked && channel.donor,
      selection: selection?.channel === chart.index && selection,
      range: drag ? [chart.y.low, chart.y.high] : null,
    });
    Object.assign(chart, { x, y }).canvas.replaceChildren(drawing);
  }
  $("#pan-left").disabled = zoom[0] === 0;
  $("#pan-right").disabled = zoom[1] === view.times.length;
  $("#zoom-out").disabled = zoom[1] - zoom[0] === view.times.length;
}

function stepAt(chart, event) {
  const step = chart.x.invert(event.clientX - chart.canvas.getBoundingClientRect().left);
  return clamp(Math.round(step), zoom[0], zoom[1] - 1);
}

function press(chart, event) {
  if (event.button) return;
  chart.element.setPointerCapture(event.pointerId);
  const lifts = event.target.matches(".selection");
  drag = lifts ? { y: event.clientY, level: currentLevel() } : { anchor: stepAt(chart, event) };
}

function move(chart, event) {
  const [step, { values, unit }] = [stepAt(chart, event), view.channels[chart.index]];
  chart.readout.textContent = `${view.timeName} ${showTime(view.times[step])}: ${rounded(values[step], 6)} ${unit}`;
  if (drag?.y !== undefined) {
    adjust(drag.level + (chart.y.invert(event.clientY) - chart.y.invert(drag.y)) / reach(chart.index));
  } else if (drag && (drag.begun ||= step !== drag.anchor)) {
    select(chart.index, Math.min(step, drag.anchor), Math.max(step, drag.anchor) + 1);
  }
}

function release() {
  drag = null;
  draw();
}

function key(chart, event) {
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0;
  const upward = { ArrowDown: -1, ArrowUp: 1 }[event.key] ?? 0;
  if (!sideways && !upward) return;
  event.preventDefault();
  if (selection?.channel !== chart.index) selectOn(chart);
  const [{ start, stop }, steps] = [selection, sideways * Math.ceil((zoom[1] - zoom[0]) / 60)];
  if (upward) return event.shiftKey ? adjust(currentLevel(), upward / 10) : adjust(currentLevel() + upward / 25);
  const by = clamp(steps, zoom[0] - start, zoom[1] - stop);
  if (!event.shiftKey) select(chart.index, start + by, stop + by, true);
  else select(chart.index, start - (steps > 0 && by <= 0 ? steps : 0), stop + (steps > 0 ? Math.max(by, 0) : steps), true);
}

function selectOn(chart) {
  const lastQuarter = { start: zoom[1] - Math.ceil((zoom[1] - zoom[0]) / 4), stop: zoom[1] };
  const { start, stop } = member?.edits.find((edit) => edit.channel === chart.index) ?? lastQuarter;
  select(chart.index, start, stop);
}

export function beginEdit() {
  charts[0].element.focus();
  selectOn(charts[0]);
}

/** Zooms by `factor` about the selection, or else about the leading edit. */
export function zoomBy(factor) {
  const focus = selection ?? member?.edits[0];
  const inView = focus && focus.stop > zoom[0] && focus.start < zoom[1];
  const middle = inView ? (focus.start + focus.stop) / 2 : (zoom[0] + zoom[1]) / 2;
  setZoom(middle, Math.round((zoom[1] - zoom[0]) / factor));
}

function setZoom(middle, steps) {
  const length = view.times.length;
  steps = Math.min(length, Math.max(steps, FEWEST_STEPS));
  const start = clamp(Math.round(middle - steps / 2), 0, length - steps);
  zoom = [start, start + steps];
  draw();
}

$("#zoom-in").onclick = () => zoomBy(2);
$("#zoom-out").onclick = () => zoomBy(1 / 2);
$("#pan-left").onclick = () => setZoom(zoom[0], zoom[1] - zoom[0]);
$("#pan-right").onclick = () => setZoom(zoom[1], zoom[1] - zoom[0]);
$("#donor").onchange = draw;
$("#all-channels").onclick = () => {
  allChannels = !allChannels;
  layOut();
  draw();
};
new ResizeObserver(() => view && requestAnimationFrame(draw)).observe($("#charts"));
