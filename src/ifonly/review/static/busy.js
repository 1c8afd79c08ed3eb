// Whether the page is changing. While it is, an answer could land on a case that nobody has seen.

import { $ } from "./dom.js";

const underWay = new Set();
export const isBusy = () => underWay.size > 0;

export async function busy(work) {
  const task = Promise.resolve().then(work);
  underWay.add(task);
  $("#main").ariaBusy = true;
  try {
    return await task;
  } finally {
    underWay.delete(task);
    $("#main").ariaBusy = isBusy();
  }
}

export async function settled() {
  while (isBusy()) await Promise.allSettled(underWay);
}
