// The board of machines, and one machine with its history.

import { courseChart } from "./course.js";
import { $, api, badge, counted, html, latest, show } from "./dom.js";
import { groupBadge } from "./groups.js";
import { showTime } from "./plot.js";
import { TONES, caseRow } from "./queue.js";

const PAGE = 100;
const STATES = { "new alarm": "bad urgent", ongoing: "bad", "no usable data": "caution", cleared: "", normal: "good" };
const filters = $("#board-filters");
const drawCourse = courseChart($("#machine-course"));
let [count, status, machine] = [PAGE, "", null];

export const loadBoard = latest(
  (signal) => api(`board?${new URLSearchParams({ text: filters.elements.text.value, status, count })}`, undefined, signal),
  ({ headline, counts, notes, machines, more }) => {
    $("#headline").textContent = headline;
    $("#updated").textContent = `As of ${new Date().toLocaleTimeString()}. The board updates by itself.`;
    for (const tile of $("#states").children) {
      const state = tile.value;
      tile.className = `tile ${counts[state] ? STATES[state] : "muted"}`;
      tile.ariaPressed = state === status;
      $("b", tile).textContent = counts[state].toLocaleString("en");
    }
    show($("#board-notes"), notes.map((note) => html("p", { class: "note caution" }, note)));
    show($("#machine-list"), machines.length ? machines.map(row) : html("li", { class: "none muted" }, "Nothing matches."));
    $("#more-machines").hidden = !more;
  },
);

const badges = ({ status, words, case: id, answer }) => [
  badge(words, `state ${STATES[status]}`),
  groupBadge(id),
  answer !== "open" && badge(answer, TONES[answer]),
];

function row(one) {
  const marks = html("span", { class: "badges" }, badges(one));
  const last = html("span", { class: "muted last" }, `latest row: ${one.last}`);
  return html("li", {}, html("a", { href: `#machine/${one.id}` }, html("b", {}, one.name), marks, last, one.detail && html("p", {}, one.detail)));
}

/** Without `id`, the machine that is open. */
export const loadMachine = latest(
  (id = machine, signal = undefined) => {
    if (id !== machine) $("#machine-body").hidden = true;
    machine = id;
    return api(`machines/${id}`, undefined, signal).catch((error) => (signal && !$("#machine-body").hidden ? Promise.reject(error) : error));
  },
  (one) => {
    $("#machine-error").textContent = one instanceof Error ? one.message : "";
    $("#machine-body").hidden = one instanceof Error;
    if (one instanceof Error) return;
    $("#machine-name").textContent = one.name;
    show($("#machine-badges"), badges(one));
    $("#machine-last").textContent = `Latest row: ${one.last}`;
    $("#machine-detail").textContent = one.detail || (one.case ? "Its alarm has cleared." : "It has no alarm now.");
    Object.assign($("#machine-case"), { hidden: !one.case, href: `#${one.case}` });
    $("#machine-history").hidden = !one.course;
    drawCourse(one.course, one.case);
    const when = ({ first, last }) => (first === last ? showTime(first) : `${showTime(first)} to ${showTime(last)}`);
    const rest = one.cases.length ? one.earlier && `And ${counted(one.earlier, "earlier case")}.` : "It has had no alarm.";
    show($("#machine-cases"), one.cases.map((entry) => caseRow(entry, when(entry))), rest && html("li", { class: "none muted" }, rest));
  },
);

function refilter() {
  count = PAGE;
  return loadBoard();
}

filters.oninput = refilter;
filters.onsubmit = async (event) => {
  event.preventDefault();
  await refilter();
  $("#machine-list a")?.click();
};
for (const tile of $("#states").children) {
  tile.onclick = () => {
    status = tile.value === status ? "" : tile.value;
    refilter();
  };
}
$("#more-machines").onclick = () => {
  count += PAGE;
  loadBoard();
};
