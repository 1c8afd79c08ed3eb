// Building elements and calling the server. Text always goes in as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A handler that leaves the work to whoever listens further up. */
export const sender = (type, detail) => (event) => event.target.dispatchEvent(new CustomEvent(type, { detail, bubbles: true }));
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
export const options = (pairs) => pairs.map(([value, text]) => html("option", { value }, text));

/** Leaves a list alone unless its content has changed, so that an update takes no focus or click. */
export function show(place, ...children) {
  const fresh = html("div", {}, ...children);
  if (fresh.innerHTML !== place.innerHTML) place.replaceChildren(...fresh.childNodes);
}

export class NoAnswer extends Error {
  message = "The review server does not answer. Start it again, and open the address that it prints.";
}

/** GET, or POST if there is a body. A refusal is thrown with the server's own sentence. */
export async function api(path, body, signal) {
  const request = body === undefined ? { signal } : { method: "POST", body: JSON.stringify(body) };
  const [response, text] = await fetch(`api/${path}`, request)
    .then(async (response) => [response, await response.text()])
    .catch(() => Promise.reject(new NoAnswer()));
  if (response.ok) return JSON.parse(text);
  throw new Error(response.headers.get("content-type") === "application/json" ? JSON.parse(text).error : text);
}

/** Wraps `load` so that `use` only sees the latest result. Earlier calls wait for that one too. */
export function latest(load, use) {
  let last;
  return (...values) => {
    const call = Promise.resolve(load(...values)).then(
      (result) => (call === last ? use(result) : last),
      (error) => (call === last ? Promise.reject(error) : last),
    );
    return (last = call);
  };
}

let toastTimer;
/** An error stays until it is clicked away, or until the next message. */
export function toast(text, tone = "") {
  Object.assign($("#toast"), { textContent: text, className: tone });
  clearTimeout(toastTimer);
  if (text && !tone) toastTimer = setTimeout(() => toast(""), 3500);
}
$("#toast").onclick = () => toast("");
