// The open case: its heading, answers, sentence and the edits along the front.

import { showContext } from "./context.js";
import { $, clamp, counted, html, percent } from "./dom.js";
import { showTime } from "./plot.js";
import { showSignals } from "./signals.js";

export const TONES = { agreed: "good", wrong: "bad", impossible: "caution" };
export let view = null;
export let member = null;

export function showCase(shown, undo) {
  const sameEdits = shown?.id === view?.id && shown?.sentence === view?.sentence;
  const position = sameEdits ? view?.members.indexOf(member) : shown?.best;
  if (shown?.id !== view?.id) $("#main").scrollTo(0, 0);
  view = shown;
  $("#case").hidden = !view;
  const explained = view?.channels.length > 0;
  $("#agree").disabled = $("#wrong").disabled = !explained;
  $("#note").disabled = $("#next").disabled = !view;
  $("#impossible").disabled = true;
  if (!view) return;
  $("#name").textContent = view.name;
  $("#badges").replaceChildren(...badges());
  $("#context").textContent = context();
  $("#answers").replaceChildren(...view.answers.map((entry) => answerRow(entry, undo)));
  $("#signals").hidden = !explained;
  $("#front").replaceChildren(...(view.members.length > 1 ? view.members.map(frontButton) : []));
  $("#front-measure").textContent = view.measure;
  choose(position);
  showContext(view);
}

function badges() {
  const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
  return [
    view.says && badge(`The model says ${view.says}`, view.status === "already" ? "good" : "bad"),
    view.status === "failed" && badge("Failed", "bad"),
    view.revised && badge("Under your constraints", "caution"),
  ].filter(Boolean);
}

function context() {
  const episode = view.alarms > 1 && `${counted(view.alarms, "alarm")} in a row, from ${showTime(view.first)} to ${showTime(view.last)}`;
  return [`Case ${view.id}`, episode, `doubt ${percent(view.doubt)}`, view.source].filter(Boolean).join(" · ");
}

function answerRow(entry, undo) {
  const given = new Date(entry.given).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return html(
    "li",
    { class: `note ${TONES[entry.answer.kind] ?? ""}` },
    html("span", {}, entry.words),
    html("time", { class: "muted" }, given),
    html("button", { class: "quiet", "aria-label": `Undo: ${entry.words}`, onclick: () => undo(entry) }, "Undo"),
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
  $("#sentence").replaceChildren(...(member ? emphasised(member) : [view.sentence ?? "This case is not explained yet."]));
  $("#remark").textContent = remark();
  $("#remark").className = member?.fault ? "note caution" : "muted";
  $("#impossible").disabled = !member;
  const row = (tag, cells) => html("tr", {}, cells.map((cell, i) => html(tag, { class: i > 3 ? "num" : null }, cell)));
  const table = member && html("table", {}, row("th", member.table.header), member.table.rows.map((cells) => row("td", cells)));
  $("#edits").replaceChildren(table ?? "");
  if (view.channels.length) showSignals(view, member);
}

/** The sentence, with the channel that opens each clause in bold. */
function emphasised({ sentence, edits }) {
  const parts = [];
  for (const { channel, clause } of edits) {
    const [at, { name }] = [sentence.indexOf(clause), view.channels[channel]];
    if (at < 0) break;
    parts.push(sentence.slice(0, at), html("b", {}, name));
    sentence = sentence.slice(at + name.length);
  }
  return [...parts, sentence];
}

function remark() {
  if (member?.fault) return `A blind spot of the model, and no answer: ${member.fault}.`;
  return member && !view.found ? view.sentence : "";
}
