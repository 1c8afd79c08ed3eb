// The queue with its filters, the tally, and the constraints in force.

import { $, api, badge, counted, html, latest, options, percent, sender, show, toast } from "./dom.js";
import { groupBadge, groupOf, groups } from "./groups.js";

export const TONES = { agreed: "good", wrong: "bad", impossible: "caution" };
const PAGE = 50;
const filters = $("#filters");
let [count, current] = [PAGE, null];
let failed = { under: "", cases: [] }; // those that could not be explained again under these constraints
export let queue = { cases: [], constraints: [], counts: {}, outdated: 0 };

export const loadQueue = latest(
  (signal) => api(`queue?${new URLSearchParams([...new FormData(filters), ["count", count]])}`, undefined, signal),
  (loaded) => {
    queue = loaded;
    const { open, agreed, wrong, pending, failed } = queue.counts;
    const [done, all] = [agreed + wrong, open + agreed + wrong + pending + failed];
    const figure = (number) => number.toLocaleString("en");
    $("#progress").value = all && done / all;
    $("#tally").textContent = [
      `${figure(done)} of ${figure(all)} reviewed`,
      pending && `${figure(pending)} pending`,
      failed && `${figure(failed)} failed`,
    ].filter(Boolean).join(", ");
    $("#outdated").textContent = queue.outdated
      ? `${counted(queue.outdated, "case")} still to be explained under your constraints. The filters by result and channel find them once they are.`
      : "";
    show($("#cases"), queue.cases.length ? queue.cases.map((one) => caseRow(one)) : html("li", { class: "none muted" }, "No case matches."));
    $("#more").hidden = !queue.more;
    show($("#constraints"), queue.constraints.map(constraint));
    listGroups(filters.elements.group.value);
  },
);

export function caseRow({ id, name, alarms, doubt, result, answer, remedy, cause }, when) {
  const mark = answer === "open"
    ? html("span", { class: "doubt", style: `--share: ${percent(doubt)}`, title: `Doubt ${percent(doubt)}` })
    : badge(answer, TONES[answer]);
  const outcome = { found: remedy, outdated: "being explained again", "not found": "no edit found", already: "no alarm" }[result] ?? result;
  const details = [when, cause, alarms > 1 && counted(alarms, "alarm"), outcome].filter(Boolean).join(" · ");
  const link = { href: `#${id}`, "aria-current": !when && id === current ? "true" : null };
  return html("li", {}, html("a", link, html("b", {}, name), mark, html("small", {}, groupBadge(id), details)));
}

function constraint(entry) {
  const remove = { class: "quiet", "aria-label": `Remove: ${entry.words}`, "data-revision": entry.revision, onclick: sender("withdraw", entry) };
  return html("li", {}, entry.words, html("button", remove, "×"));
}

/** A group is known by one of its cases, since its name may change. */
function listGroups(member) {
  show(filters.elements.group, options([["", "Any group"], ...groups.map(({ name, members }) => [members[0], name])]));
  filters.elements.group.value = groupOf(Number(member))?.members[0] ?? "";
}

export function filterByGroup(member) {
  filters.reset();
  filters.elements.answer.value = "any";
  listGroups(member);
}

export function markCurrent(id) {
  $("#cases [aria-current]")?.removeAttribute("aria-current");
  const link = $(`#cases [href="#${id}"]`);
  link?.setAttribute("aria-current", "true");
  if (id !== current) link?.scrollIntoView({ block: "nearest" });
  current = id;
}

/** The case `by` places from the open one; the first, if that is not in the queue. */
export async function neighbour(by) {
  const position = queue.cases.findIndex(({ id }) => id === current);
  if (position + by >= queue.cases.length && queue.more) await showMore();
  return queue.cases[position < 0 ? 0 : position + by]?.id;
}

/** Has a few more cases explained under the constraints, and tells whether there were any. */
export async function reviseSome() {
  const under = queue.constraints.map(({ id }) => id).join();
  if (under !== failed.under) failed = { under, cases: [] };
  if (queue.outdated <= failed.cases.length) return false;
  const errors = await api("revise", failed.cases);
  if (!failed.cases.length && !$("#toast").className) Object.values(errors).slice(0, 1).forEach((error) => toast(error, "bad"));
  failed.cases.push(...Object.keys(errors).map(Number));
  return true;
}

function showMore() {
  count += PAGE;
  return loadQueue();
}

$("#more").onclick = showMore;
filters.oninput = () => {
  count = PAGE;
  loadQueue();
};
