// The fault modes: their screen, and the group that each case is in.

import { $, api, badge, counted, html, latest, sender, show } from "./dom.js";

export let groups = [];
let byCase = new Map();
export const groupOf = (id) => byCase.get(id);

export const loadGroups = latest(
  (signal) => api("groups", undefined, signal),
  (loaded) => {
    groups = loaded;
    byCase = new Map(groups.flatMap((group) => group.members.map((id) => [id, group])));
    show($("#group-list"), groups.length ? groups.map(card) : html("p", {}, "There is no alarm to group yet."));
  },
);

/** What a row of a list says of a case's group: an expert's name for it, or that it is new. */
export function groupBadge(id) {
  const group = groupOf(id);
  return group?.named ? badge(group.name, "named") : group?.new && badge("new kind", "caution");
}

export const sizeOf = ({ members, machines }) =>
  [counted(members.length, "case"), document.body.dataset.machines === "yes" && `on ${counted(machines, document.body.dataset.unit)}`].filter(Boolean).join(" ");

export const noteRows = (notes) =>
  notes.map(({ case: id, name, text }) => html("li", {}, html("a", { href: `#${id}` }, name), `: ${text}`));

function card(group) {
  const { name, named, pattern, cause, members, notes } = group;
  const button = (action, text) => html("button", { class: action, "data-case": members[0], onclick: sender(action, members[0]) }, text);
  return html(
    "section",
    {},
    html("div", { class: "heading" }, html("h2", {}, name), group.new && badge("New kind", "caution"), html("span", { class: "muted" }, sizeOf(group))),
    cause && cause !== name && html("p", {}, `Commonest cause: ${cause}.`),
    pattern !== name && html("p", {}, `Against normal running: ${pattern}.`),
    html("ul", { class: "notes" }, noteRows(notes)),
    html("p", { class: "row" }, button("name", named ? "Rename" : "Name it"), button("review", "Review its cases")),
  );
}
