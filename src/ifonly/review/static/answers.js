// Saving what the expert says, and taking back this tab's changes in turn.

import { busy, isBusy } from "./busy.js";
import { showAnswers, view } from "./case.js";
import { $, NoAnswer, api, toast } from "./dom.js";
import { loadQueue, neighbour, queue } from "./queue.js";
import { openCase, refreshGroups } from "./screens.js";

const SAVED = { agreed: "Agreed", wrong: "Marked wrong", impossible: "Constraint saved", note: "Note saved" };
const changes = []; // of this tab: answers given or withdrawn, and groups named
const revisions = new Map(); // of the cases that this tab has changed, as it left them

/** The server confirms only what is on disk. After a refusal, the page shows what now stands. */
async function send(id, action, body) {
  try {
    const stored = await api(`cases/${id}/${action}`, body);
    revisions.set(id, stored.revision);
    if (id === view?.id) showAnswers(stored);
    return stored;
  } catch (error) {
    if (error instanceof NoAnswer) throw new Error(`This was not confirmed as saved. ${error.message}`);
    revisions.delete(id);
    await loadQueue().then(() => openCase(id)).catch(() => {});
    throw error;
  }
}

/** Once a change is stored, whatever fails next is told beside that, and is no refusal. */
async function confirm(done, next) {
  const address = location.hash;
  toast(done);
  try {
    await loadQueue();
    if (location.hash === address) await next();
    if (view?.error) throw new Error(view.error);
  } catch (error) {
    toast(`${done}. That is stored, but: ${error.message}`, "bad");
  }
}

/** Rejects only if the answer was not confirmed. `saved` is called as soon as it is. */
export function save(subject, answer, saved = () => {}) {
  return busy(async () => {
    const { id, name, revision } = subject.id === view?.id ? view : subject;
    const isVerdict = answer.kind === "agreed" || answer.kind === "wrong";
    const [next, address] = [isVerdict ? await neighbour(1) : view?.id, location.hash];
    const { given } = await send(id, "answers", { revision, answer });
    changes.push({ case: id, id: given, undone: false });
    saved();
    await confirm(`${SAVED[answer.kind]}: ${name}`, () => location.hash === address && openCase(next ?? queue.cases[0]?.id));
  });
}

/** For an answer's own button, and a constraint's. The open case stays open. */
export function withdraw({ case: id, id: answer, revision, words }) {
  if (isBusy()) return;
  return busy(async () => {
    await send(id, "undo", { revision, id: answer });
    changes.push({ case: id, id: answer, undone: true });
    await confirm(`Withdrawn: ${words}`, () => openCase(view?.id));
  });
}

export function nameCases(cases, name, saved) {
  return busy(async () => {
    changes.push({ names: await api("names", { cases, name }) });
    saved();
    await confirm(name.trim() ? `Named: ${name}` : "Name withdrawn", refreshGroups);
  });
}

/** Takes back this tab's last change. One that is refused stays the last, for a second try. */
export function undo() {
  const change = changes.at(-1);
  if (!change) return view?.answers.length ? withdraw(view.answers.at(-1)) : toast("There is nothing to undo.");
  if (!isBusy()) return busy(() => (change.names ? restoreNames(change) : reverse(change)));
}

async function restoreNames({ names }) {
  for (const [name, cases] of Object.entries(names)) await api("names", { cases, name });
  changes.pop();
  await confirm("Undone: the group's name", refreshGroups);
}

async function reverse(change) {
  const isShown = () => change.case === view?.id;
  const revision = isShown() ? view.revision : (revisions.get(change.case) ?? -1);
  try {
    await send(change.case, "undo", { revision, id: change.id, undone: !change.undone });
  } catch (error) {
    const reversedElsewhere = isShown() && view.answers.some(({ id }) => id === change.id) === change.undone;
    if (reversedElsewhere) changes.pop();
    throw error;
  }
  changes.pop();
  await confirm(change.undone ? "Brought back" : "Undone", () => openCase(change.undone ? (view?.id ?? change.case) : change.case));
}

$("#main").addEventListener("withdraw", (event) => withdraw(event.detail));
