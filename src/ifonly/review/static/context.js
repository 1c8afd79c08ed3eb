// What surrounds a case: the unit's course, and the parts that the server draws when they are seen.

import { courseChart } from "./course.js";
import { $, api, html, latest } from "./dom.js";

const drawCourse = courseChart($("#course"));
let view;

export function showContext(shown) {
  const isNew = shown.id !== view?.id || shown.digest !== view.digest || shown.status !== view.status;
  if (isNew || shown.sentence !== view.sentence) $("#figure").open = false;
  view = shown;
  $("#figure").hidden = !view.figure;
  $("#figure summary").textContent = view.figure;
  $("#life").hidden = !view.course;
  // A detector's reference is normal running, which has no examples of a fault and no rule.
  $("#timeline").hidden = Boolean(view.diagnosis);
  $("#examples").hidden = !view.channels.length || Boolean(view.diagnosis);
  drawCourse(view.course, view.id, view.time);
  if (!isNew) return;
  $("#timeline").open = $("#diagnosis").open = false;
  $("#examples .part").replaceChildren();
  onceSeen.unobserve($("#examples"));
  onceSeen.observe($("#examples"));
}

/** The only markup that comes from the server, whose templates escape every value. */
function partLoader(name) {
  const place = $(`#${name} .part`);
  const muted = (text) => html("p", { class: "muted" }, text);
  return latest(
    async ({ id }) => {
      place.replaceChildren(muted("Drawing…"));
      return [id, await api(`cases/${id}/${name}`).catch((error) => error)];
    },
    ([id, part]) => {
      if (id !== view.id) return;
      if (part instanceof Error) place.replaceChildren(muted(part.message));
      else place.innerHTML = part;
    },
  );
}

const loadExamples = partLoader("examples");
const onceSeen = new IntersectionObserver((entries) => {
  if (!entries.at(-1).isIntersecting) return;
  onceSeen.unobserve($("#examples"));
  const seen = view.id;
  setTimeout(() => seen === view.id && loadExamples(view), 300); // not while skipping past
});
for (const name of ["timeline", "diagnosis", "figure"]) {
  const load = partLoader(name);
  $(`#${name}`).ontoggle = (event) => event.target.open && load(view);
}
