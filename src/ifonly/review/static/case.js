// The open case: its heading, answers, cause, group, sentence and the edits along the front.

import { showContext } from "./context.js";
import { $, badge, clamp, counted, html, percent, sender, show } from "./dom.js";
import { groupOf, noteRows, sizeOf } from "./groups.js";
import { showTime } from "./plot.js";
import { TONES } from "./queue.js";
import { showSignals } from "./signals.js";

const LIKE_NOTES = 3;
export let view = null;
export let member = null;
export let lastShown = null; // stays when the queue runs out

export function showCase(shown) {
  const sameEdits = shown?.id === view?.id && shown?.sentence === view?.sentence;
  const position = sameEdits ? view?.members.indexOf(member) : shown?.best;
  if (shown?.id !== view?.id) $("#main").scrollTo(0, 0);
  view = shown;
  $("#case").hidden = !view;
  const explained = view?.channels.length > 0;
  $("#agree").disabled = $("#wrong").disabled = !explained || Boolean(view.unjudged);
  $("#note").disabled = !view;
  $("#impossible").disabled = true;
  if (!view) return;
  lastShown = view;
  $("#name").textContent = view.name;
  $("#context").replaceChildren(...context());
  $("#trouble").textContent = view.error || view.unjudged;
  showAnswers(view);
  showGroup();
  $("#cause").hidden = $("#edit-title").hidden = !view.diagnosis;
  if (view.diagnosis) {
    $("#cause-sentence").replaceChildren(...emphasised(view.diagnosis.sentence, view.diagnosis.channels));
    $("#cause-remarks").textContent = view.diagnosis.remarks;
  }
  $("#edit").hidden = !view.sentence;
  $("#signals").hidden = !explained;
  $("#front").replaceChildren(...(view.members.length > 1 ? view.members.map(frontButton) : []));
  $("#front-measure").textContent = view.measure;
  choose(position);
  showContext(view);
}

/** `stored` is what the server holds on the open case: its answers, verdict and revision. */
export function showAnswers(stored) {
  const { answers, answer, status, says, revised } = Object.assign(view, stored);
  show(
    $("#badges"),
    says && badge(`The model says ${says}`, status === "already" ? "good" : "bad"),
    answer !== "open" && badge(answer === "agreed" ? "Agreed" : "Marked wrong", TONES[answer]),
    revised && badge("Under your constraints", "caution"),
  );
  $("#answers").replaceChildren(...answers.map((entry) => answerRow(entry, answers.some(({ replaced }) => replaced))));
}

export function showGroup() {
  const group = groupOf(view.id);
  $("#group").hidden = !group;
  if (!group) return;
  $("#group-name").textContent = group.name;
  $("#group-new").hidden = !group.new;
  $("#group-size").textContent = sizeOf(group);
  $("#name-group span").textContent = group.named ? "Rename or move" : "Name it";
  const others = group.notes.filter((note) => note.case !== view.id);
  show($("#group-notes"), noteRows(others.slice(0, LIKE_NOTES)));
}

function context() {
  const episode = view.alarms > 1 && `${counted(view.alarms, "alarm")} in a row, from ${showTime(view.first)} to ${showTime(view.last)}`;
  const facts = [`Case ${view.id}`, episode, `doubt ${percent(view.doubt)}`, view.source].filter(Boolean).join(" · ");
  return view.machine ? [`${facts} · `, html("a", { href: `#machine/${view.machine}` }, "status and history")] : [facts];
}

function answerRow(entry, disputed) {
  const { answer: { kind }, replaced, words } = entry;
  const given = new Date(entry.given).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const isVerdict = kind === "agreed" || kind === "wrong";
  return html(
    "li",
    { class: `note ${replaced ? "replaced" : (TONES[kind] ?? "")}` },
    html("span", {}, words),
    disputed && isVerdict && html("b", { class: "badge" }, replaced ? "Replaced" : "This counts"),
    html("time", { class: "muted" }, given),
    html("button", { class: "quiet", "aria-label": `Undo: ${words}`, onclick: sender("withdraw", entry) }, "Undo"),
  );
}

function frontButton({ title, changed, says, level, fault }, position) {
  return html(
    "button",
    {
      class: fault ? "caution" : null,
      title: `Changes ${percent(changed)} of the samples, and the model says ${says}`,
      onclick: () => choose(position),
    },
    html("span", {}, title && html("b", {}, `${title} `), percent(changed)),
    html("small", {}, level),
  );
}

export function moveAlongFront(by) {
  choose(view.members.indexOf(member) + by);
  $("#front [aria-pressed=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function choose(position) {
  member = view.members[clamp(position, 0, view.members.length - 1)] ?? null;
  [...$("#front").children].forEach((button, i) => button.setAttribute("aria-pressed", view.members[i] === member));
  const edited = member?.edits.map((edit) => edit.channel) ?? [];
  $("#sentence").replaceChildren(...emphasised((member ?? view).sentence ?? "", edited));
  const [worth, tone] = member?.worth ?? [];
  $("#remark").textContent = [worth, member && !view.found && view.sentence].filter(Boolean).join(" ");
  $("#remark").className = tone ?? "";
  const remarks = member && member === view.members[view.best] ? view.remarks : [];
  $("#remarks").replaceChildren(...remarks.map(([text, tone]) => html("p", { class: tone === "caution" ? tone : null }, text)));
  $("#impossible").disabled = !member || Boolean(view.unjudged);
  const row = (tag, cells) => html("tr", {}, cells.map((cell, i) => html(tag, { class: i > 3 ? "num" : null }, cell)));
  const table = member && html("table", {}, row("th", member.table.header), member.table.rows.map((cells) => row("td", cells)));
  $("#edits").replaceChildren(table ?? "");
  $("#numbers").hidden = !member;
  if (view.channels.length) showSignals(view, member);
}

/** A sentence, with the names of these channels in bold. */
function emphasised(sentence, channels) {
  const names = channels.map((i) => view.channels[i].name).sort((a, b) => b.length - a.length);
  if (!names.length) return [sentence];
  const pattern = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const parts = sentence.split(new RegExp(`(?<![\\p{L}\\p{N}.])(${pattern})(?![\\p{L}\\p{N}])`, "u"));
  return parts.map((part, i) => (i % 2 ? html("b", {}, part) : part));
}
