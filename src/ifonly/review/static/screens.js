// Which screen the address names, and keeping it up to date while a run adds to the study.

import { loadBoard, loadMachine } from "./board.js";
import { busy, isBusy } from "./busy.js";
import { showCase, showGroup, view } from "./case.js";
import { $, api, counted, latest, toast } from "./dom.js";
import { loadGroups } from "./groups.js";
import { loadQueue, markCurrent, queue, reviseSome } from "./queue.js";
import { isTrying } from "./trial.js";

const EVERY = 3000; // milliseconds
const PATIENCE = 45_000; // a little more than the server waits for a run that is writing
export const screen = () => document.body.dataset.screen;

function enter(name, tab = name) {
  if (name !== screen()) $("#main").scrollTo(0, 0);
  document.body.dataset.screen = name;
  for (const link of $("#tabs").children) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
}

function say(title, advice) {
  [$("#empty h1").textContent, $("#empty p").textContent] = [title, advice];
}

/** Why no case is open. It never calls the review complete while cases are still to come. */
function sayWhyEmpty() {
  const { open, agreed, wrong, pending, failed } = queue.counts;
  const verb = (count) => (count === 1 ? "is" : "are");
  if (queue.cases.length) say(`${counted(queue.cases.length, "case")} in the queue`, "Pick one, or press J.");
  else if (open) say("No case matches", "Change the filters to see the others.");
  else if (pending) say(`${counted(pending, "case")} ${verb(pending)} pending`, "They join the queue as they are explained. If the run has stopped, start it again.");
  else if (failed) say(`${counted(failed, "case")} could not be explained`, 'The filter "Failed" shows why. The next run tries again.');
  else if (agreed + wrong) say("Every case is reviewed", "Export your labels and constraints, or run ifonly train --feedback.");
  else say("There is nothing to review", "This study holds no explained alarm.");
}

let failure = null; // why the case that the address names is not shown
const loadCase = latest(
  (id) => id && api(`cases/${id}`).catch((error) => error),
  (shown) => {
    failure = shown instanceof Error ? shown : null;
    showCase(failure ? null : shown || null);
    $("#empty").hidden = Boolean(view);
    if (!failure) return sayWhyEmpty();
    say("This case cannot be shown", failure.message);
    throw failure;
  },
);

/** Shows a case, or without one, why there is none. */
export function openCase(id, newEntry = Boolean(id && view && id !== view.id)) {
  history[newEntry ? "pushState" : "replaceState"](null, "", `#${id ?? "cases"}`);
  enter("cases");
  markCurrent(id);
  return busy(() => loadCase(id));
}

export const openFirst = () => busy(() => loadQueue().then(() => screen() === "cases" && openCase(queue.cases[0]?.id)));

async function follow(address) {
  const [, name, id] = address.match(/^#?([a-z]*)\/?(\d*)$/) ?? [];
  if (name === "" && id) return Promise.all([loadQueue(), openCase(Number(id), false).catch(() => {})]);
  const home = document.body.dataset.machines === "yes" ? "machines" : "cases";
  if (!["", "machines", "machine", "cases", "groups"].includes(name)) toast(`There is no page ${address}.`, "bad");
  if (name === "machine" && id) {
    enter("machine", "machines");
    return loadMachine(id);
  }
  enter(["machines", "cases", "groups"].includes(name) ? name : home);
  return Promise.all([screen() === "cases" ? openFirst() : loadQueue(), screen() === "machines" && loadBoard()]);
}

export function followAddress() {
  $("dialog[open]")?.close();
  if ($("#toast").className) toast("");
  return busy(() => follow(location.hash));
}

export async function refreshGroups(signal) {
  await loadGroups(signal);
  if (view) showGroup();
  await loadQueue(signal);
}

/** The open case stays as it is, so that nothing changes under an expert who is about to answer. */
async function update() {
  const signal = AbortSignal.timeout(PATIENCE);
  await refreshGroups(signal);
  if (screen() === "machines") await loadBoard(signal);
  if (screen() === "machine") await loadMachine(undefined, signal);
  if (screen() !== "cases" || isBusy()) return;
  if (!view && !failure) sayWhyEmpty();
  if (view?.status === "pending" && !$("dialog[open]")) await loadCase(view.id);
}

export async function keepUpToDate() {
  const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
  for (let heard = new Date(); ; ) {
    let [trouble, revising] = ["", false];
    try {
      await update();
      heard = new Date();
      revising = !isBusy() && !isTrying() && (await reviseSome());
    } catch (error) {
      trouble = `Not updated since ${heard.toLocaleTimeString()}, so what is shown may be out of date. ${error.message}`;
    }
    $("#offline").textContent = trouble;
    await pause(revising ? 0 : EVERY);
  }
}
