// Ties the buttons and the keys to what they do, and starts the page.

import { save, undo } from "./answers.js";
import { isBusy } from "./busy.js";
import { moveAlongFront, view } from "./case.js";
import { askImpossible, askName, askNote, askWrong } from "./dialogs.js";
import { $, toast } from "./dom.js";
import { filterByGroup, neighbour } from "./queue.js";
import { followAddress, keepUpToDate, openCase, openFirst, screen } from "./screens.js";
import { beginEdit, zoomBy } from "./signals.js";
import { resetTrial } from "./trial.js";

async function step(by) {
  const id = await neighbour(by);
  if (id) await openCase(id);
}

function showQueue(shown) {
  $("#toggle-queue").ariaExpanded = document.body.classList.toggle("queue-open", shown);
}

function backToCase() {
  showQueue(false);
  $("#main").focus();
}

const whenSeen = (action) => () => isBusy() || action();
const actions = {
  agree: whenSeen(() => save(view, { kind: "agreed" })),
  wrong: whenSeen(askWrong),
  impossible: whenSeen(askImpossible),
  note: askNote,
  undo,
  next: () => step(1),
  "name-group": () => askName(),
  "show-keys": () => $("#keys-dialog").showModal(),
};
for (const [id, action] of Object.entries(actions)) {
  $(`#${id}`).onclick = () => {
    $("#main").focus(); // or Space would press the button again, on the next case
    action();
  };
}
$("#toggle-queue").onclick = () => showQueue();
// The second click of a double one would meet another case, or another row.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("#actions :not(#next), #answers, #constraints")) return;
  event.stopPropagation();
  $("#main").focus();
}, true);

const click = (id) => () => $(`#${id}`).click();
const onSignals = (action) => () => view?.channels.length && action();
const anywhere = {
  "?": click("show-keys"),
  "/": () => (screen() === "machines" ? $("#board-filters input") : (showQueue(true), $("#filters input"))).focus(),
};
const onCases = {
  a: click("agree"), w: click("wrong"), i: click("impossible"), n: askNote, u: undo, g: () => askName(),
  j: () => step(1),
  k: () => step(-1),
  "[": onSignals(() => moveAlongFront(-1)),
  "]": onSignals(() => moveAlongFront(1)),
  "+": onSignals(() => zoomBy(2)),
  "=": onSignals(() => zoomBy(2)),
  "-": onSignals(() => zoomBy(1 / 2)),
  0: onSignals(() => zoomBy(0)),
  e: onSignals(beginEdit),
  escape: () => (backToCase(), toast(""), onSignals(resetTrial)()),
};

addEventListener("keydown", (event) => {
  const [key, keys] = [event.key.toLowerCase(), screen() === "cases" ? { ...anywhere, ...onCases } : anywhere];
  const typing = event.target.matches("select, input[type=search]") && key !== "escape";
  const chord = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && /^[a-z]$/.test(key));
  if (!Object.hasOwn(keys, key) || typing || chord || $("dialog[open], :popover-open")) return;
  event.preventDefault();
  if (!(event.repeat && "awinug".includes(key))) keys[key]();
});
$("#filters").onsubmit = (event) => {
  event.preventDefault();
  backToCase();
  openFirst();
};
$("#cases").onclick = $("#tabs").onclick = backToCase;
$("#main").onpointerdown = () => showQueue(false);
$("#groups").addEventListener("name", (event) => askName(event.detail));
$("#groups").addEventListener("review", (event) => {
  filterByGroup(event.detail);
  location.hash = "#cases";
});
addEventListener("hashchange", followAddress);
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, "bad");
});
$("#main").focus();
followAddress();
keepUpToDate();
