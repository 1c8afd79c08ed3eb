// The forms behind "wrong", "impossible", "note" and a group's name. Each stays open until it is saved.

import { nameCases, save } from "./answers.js";
import { settled } from "./busy.js";
import { lastShown, member, view } from "./case.js";
import { $, counted, options } from "./dom.js";
import { groupOf, groups } from "./groups.js";
import { rounded } from "./plot.js";

/** Opens an empty form. `submit` gets its fields, and a function to call once they are stored. */
function open(name, submit) {
  const dialog = $(`#${name}-dialog`);
  const form = $("form", dialog);
  let saving = false;
  form.reset();
  $(".error", form).textContent = "";
  $(".cancel", form).onclick = () => dialog.close();
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.matches("button")) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (saving) return;
    saving = true;
    await submit(form.elements, () => dialog.close()).catch((error) => {
      if (!dialog.open) throw error;
      $(".error", form).textContent = error.message;
    });
    saving = false;
  };
  dialog.showModal();
  return form;
}

function answerForm(kind, answerOf) {
  const subject = view;
  $(`#${kind}-dialog .subject`).textContent = subject.name;
  return open(kind, (fields, saved) => save(subject, { kind, ...answerOf(fields) }, saved));
}

export function askWrong() {
  const labels = view.labels.length ? view.labels : [[null, view.goal]];
  const form = answerForm("wrong", ({ label, scope }) => ({ label: labels[label.value][0], scope: scope.value }));
  form.elements.label.replaceChildren(...options(labels.map(([, text], i) => [i, text])));
  $("fieldset", form).hidden = view.alarms < 2;
  $("#whole-episode").textContent = `The whole episode of ${counted(view.alarms, "alarm")}`;
}

export function askImpossible() {
  const { channels } = view;
  const form = answerForm("impossible", ({ channel, rule, limit }) => ({
    channel: channels[channel.value].name,
    rule: rule.value,
    limit: limit.disabled ? null : limit.valueAsNumber,
  }));
  const { channel, rule, limit } = form.elements;
  const [edits, edited] = [member.values, new Set(member.edits.map((edit) => edit.channel))];
  channel.replaceChildren(...options([...edited].map((i) => [i, channels[i].name])));
  const suggest = () => {
    const [{ values, unit }, edit] = [channels[channel.value], edits[channel.value]];
    const moved = (i) => edit[i] !== values[i];
    const amount = rule.value === "max_step"
      ? (i) => (i && (moved(i) || moved(i - 1)) ? edit[i] - edit[i - 1] : 0)
      : (i) => edit[i] - values[i];
    const most = edit.reduce((largest, _, i) => Math.max(largest, Math.abs(amount(i))), 0);
    $("#limit-field").hidden = limit.disabled = rule.value === "frozen";
    limit.value = rounded(most / 2, 2);
    $("#limit-unit").textContent = `${unit} ${rule.value === "max_step" ? "per sample" : ""} (this edit: ${rounded(most, 3)})`;
  };
  form.onchange = (event) => event.target !== limit && suggest();
  suggest();
}

// The forms that take text open at once, even while a case is loading, so that what is typed next
// never runs as shortcuts. They learn their case when it is shown.
const caseOnceShown = () => settled().then(() => lastShown);
const NO_CASE = "No case is open. Pick one from the queue.";

export function askNote() {
  const [title, subject] = [$("#note-dialog .subject"), caseOnceShown()];
  title.textContent = "the case that is loading";
  subject.then((shown) => (title.textContent = shown?.name ?? "no case"));
  open("note", async ({ text }, saved) => {
    if (!(await subject)) throw new Error(NO_CASE);
    await save(await subject, { kind: "note", text: text.value }, saved);
  });
}

/** For the group of the case `member`. By default it is the open case, which may also be named alone. */
export function askName(member) {
  const subject = Promise.resolve(member ?? caseOnceShown().then((shown) => shown?.id)).then((id) => [id, groupOf(id)]);
  const form = open("name", async ({ name, scope }, saved) => {
    const [id, group] = await subject;
    if (!id) throw new Error(NO_CASE);
    await nameCases(group && scope.value === "group" ? group.members : [id], name.value, saved);
  });
  const { name } = form.elements;
  $("datalist", form).replaceChildren(...options(groups.filter(({ named }) => named).map(({ name }) => [name, name])));
  subject.then(([, group]) => {
    $(".subject", form).textContent = group?.pattern ?? "This case is in no group, so the name is for it alone.";
    $("#whole-group").textContent = `The whole group of ${counted(group?.members.length ?? 1, "case")}, and later ones like them`;
    $("fieldset", form).hidden = Boolean(member) || !(group?.members.length > 1);
    if (name.value || !group?.named) return;
    name.value = group.name;
    name.select();
  });
}
