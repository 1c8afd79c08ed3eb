// The forms behind "wrong", "impossible", "note" and a group's name. Each stays open until it is saved.

import { nameCases, save } from "./answers.js";
import { isBusy, settled } from "./busy.js";
import { lastShown, member, view } from "./case.js";
import { $, counted, options } from "./dom.js";
import { groups } from "./groups.js";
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

/** Opens at once, even while a case is loading, so that what is typed next is never a shortcut. */
export function askNote() {
  if (!lastShown && !isBusy()) return;
  const title = $("#note-dialog .subject");
  title.textContent = "the case that is loading";
  const subject = settled().then(() => {
    title.textContent = lastShown?.name ?? "no case";
    return lastShown;
  });
  open("note", async ({ text }, saved) => {
    if (!(await subject)) throw new Error("No case is open. Copy your note, and pick a case from the queue.");
    await save(await subject, { kind: "note", text: text.value }, saved);
  });
}

/** From a case, the name may be for that case alone. */
export function askName(group, from) {
  if (!group) return;
  const form = open("name", ({ name, scope }, saved) => nameCases(scope.value === "case" ? [from.id] : group.members, name.value, saved));
  $(".subject", form).textContent = group.pattern;
  $("#whole-group").textContent = `The whole group of ${counted(group.members.length, "case")}, and later ones like them`;
  $("fieldset", form).hidden = !from || group.members.length < 2;
  $("datalist", form).replaceChildren(...options(groups.filter(({ named }) => named).map(({ name }) => [name, name])));
  form.elements.name.value = group.named ? group.name : "";
  form.elements.name.select();
}
