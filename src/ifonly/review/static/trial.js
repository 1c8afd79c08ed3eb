// The expert's own edit: a selected stretch, its level and amplitude, and the model's answer to it.

import { $, api, clamp, html, percent } from "./dom.js";
import { extent, rounded } from "./plot.js";

const hasModel = document.body.dataset.model === "yes";
const [level, amplitude] = [$("#level"), $("#amplitude")];
let view, redraw, earlier, asking, waiting;
export let selection = null;

let lastAsked = -Infinity;
/** Whether the expert is at an edit, and so has first call on the model. */
export const isTrying = () => performance.now() - lastAsked < 5000;

export function startTrial(shown, onChange) {
  [view, redraw] = [shown, onChange];
  resetTrial();
}

export function resetTrial() {
  [selection, earlier, level.value, amplitude.value] = [null, {}, 0, 1];
  update();
}

/** With `keep`, the change moves along with the selection; otherwise it stays where it was made. */
export function select(channel, start, stop, keep = false) {
  if (!keep) [earlier, level.value, amplitude.value] = [myEdit(), 0, 1];
  const length = view.times.length;
  start = clamp(start, 0, length - 1);
  selection = { channel, start, stop: clamp(stop, start + 1, length) };
  update();
}

/** The level slider spans the channel's own range, each way. */
export function reach(index) {
  const { values, normal } = view.channels[index];
  const [low, high] = extent([values, ...(normal ?? [])]);
  return high - low;
}

export const currentLevel = () => level.valueAsNumber;

export function adjust(newLevel, moreAmplitude = 0) {
  if (!hasModel) return;
  [level.value, amplitude.value] = [newLevel, amplitude.valueAsNumber + moreAmplitude];
  update();
}

/** The changed channels by position. The change eases in and out, as a real one would. */
export function myEdit() {
  const gain = amplitude.valueAsNumber - 1;
  if (!selection || (!currentLevel() && !gain)) return earlier;
  const { channel, start, stop } = selection;
  const values = [...(earlier[channel] ?? view.channels[channel].values)];
  const mean = values.slice(start, stop).reduce((sum, value) => sum + value) / (stop - start);
  const [shift, ramp] = [currentLevel() * reach(channel), 1 + Math.floor((stop - start) / 5)];
  for (let step = start; step < stop; step++) {
    const inward = Math.min(start > 0 ? step - start + 1 : ramp, stop < values.length ? stop - step : ramp);
    values[step] += Math.min(1, inward / ramp) * (shift + gain * (values[step] - mean));
  }
  return { ...earlier, [channel]: values };
}

function update() {
  $(".trial").classList.toggle("active", hasModel && selection !== null);
  if (selection) {
    const shift = currentLevel() * reach(selection.channel);
    $("#level-value").value = `${shift > 0 ? "+" : ""}${rounded(shift, 2)} ${view.channels[selection.channel].unit}`;
    $("#amplitude-value").value = `×${amplitude.value}`;
  }
  redraw();
  waiting = true;
  if (!asking) ask();
}

/** One request at a time, always about the newest edit. */
async function ask() {
  asking = true;
  while (waiting) {
    waiting = false;
    const edit = myEdit();
    let lines = [hint()];
    if (Object.keys(edit).length) {
      lastAsked = performance.now();
      lines = await api(`cases/${view.id}/trial`, edit).then(verdict, (error) => [error.message]);
    }
    $("#trial").replaceChildren(...lines);
  }
  asking = false;
}

function hint() {
  if (!hasModel) return "To try an edit of your own, start the review with --model.";
  return selection
    ? "Drag the stretch up or down, or use the arrow keys."
    : html("span", {}, "Try an edit of your own: drag over a stretch, or press ", html("kbd", {}, "E"));
}

function verdict({ says, valid, fault, strangeness, breaks }) {
  const doubt = breaks.length ? `Breaks a constraint: ${breaks[0]}` : fault && `Implausible: ${fault}`;
  return [
    html("b", { class: valid ? "good" : "bad" }, `The model says ${says}`),
    html("span", { class: doubt ? "caution" : null }, doubt || `Plausible; stranger than ${percent(strangeness)} of real windows`),
  ];
}

level.oninput = amplitude.oninput = update;
$("#reset").onclick = resetTrial;
