// Keeps each [data-live] region current by fetching the page again and patching what differs,
// so that focus, ticks, typing and playing audio all survive.

import { fill } from "./dom.js";
import { messageParts } from "./wording.js";

const REFRESH_MS = 2000;
const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const offlineNotice = document.getElementById("offline");

// A page may add to the query, to change what the updates show without changing its own address.
export const liveUrl = new URL(location.href);

let latestRequest = 0;
let isLeaving = false;

export async function refresh() {
  const regions = document.querySelectorAll("[data-live]");
  if (isLeaving || (!regions.length && offlineNotice.hidden)) return;
  const thisRequest = ++latestRequest;
  const { status, page } = await fetchPage().catch(() => ({}));
  if (isLeaving || thisRequest !== latestRequest) return;
  // The job is gone or the sign-in has changed, and the page that loads instead will say so.
  if ([401, 403, 404].includes(status)) return location.reload();
  setOffline(!page);
  if (!page) return;
  if (pageOwner(page) !== pageOwner(document)) return location.reload();
  localise(page);
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
}

export function setOffline(isOffline) {
  const hasReconnected = !isOffline && !offlineNotice.hidden;
  offlineNotice.hidden = !isOffline;
  if (hasReconnected) document.dispatchEvent(new Event("reconnected"));
}

export function pageOwner(page) {
  return page.querySelector("meta[name=owner]")?.content;
}

export function leaveFor(url) {
  isLeaving = true;
  location.replace(url);
}

async function fetchPage() {
  const response = await fetch(liveUrl, { signal: AbortSignal.timeout(15000) });
  const page = response.ok && new DOMParser().parseFromString(await response.text(), "text/html");
  return { status: response.status, page };
}

// Puts times into the reader's own zone, and messages into the pages' own terms.
export function localise(page) {
  for (const message of page.querySelectorAll("[data-message]")) fill(message, messageParts(message.textContent));
  for (const element of page.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    const isToday = moment.toDateString() === new Date().toDateString();
    element.textContent = (isToday ? "" : `${DAY_FORMAT.format(moment)}, `) + TIME_FORMAT.format(moment);
    element.title = moment.toLocaleString();
  }
}

function patch(current, fresh) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== fresh.nodeValue) current.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of current.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  const pairs = pairChildren(current, fresh);
  const kept = new Set(pairs.map(([match]) => match));
  // Removing first means that what stays is seldom moved, and moving would cost it its focus.
  for (const child of [...current.childNodes]) if (!kept.has(child)) child.remove();
  let next = current.firstChild;
  for (const [match, child] of pairs) {
    if (match) patch(match, child);
    if (match && match === next) next = next.nextSibling;
    else current.insertBefore(match ?? document.importNode(child, true), next);
  }
}

// Pairs each fresh child with the current one of the same id, or else the next of the same kind.
function pairChildren(current, fresh) {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unmatched = Map.groupBy([...current.childNodes], kind);
  const isBlank = (node) => node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();
  const hasKeyedChildren = fresh.querySelector(":scope > [id]") !== null;
  return [...fresh.childNodes]
    .filter((child) => !(hasKeyedChildren && isBlank(child)))
    .map((child) => [unmatched.get(kind(child))?.shift(), child]);
}

async function keepRefreshing() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh();
  }
}

localise(document);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
keepRefreshing();
