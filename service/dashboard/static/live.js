// Keeps each [data-live] region current by fetching the page again and patching what differs,
// so that focus, ticks, typing and playing audio all survive.

const INTERVAL_MS = 2000;
const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

let latest = 0;

export async function refresh() {
  const regions = document.querySelectorAll("[data-live]");
  if (!regions.length) return;
  const turn = ++latest;
  const page = await fetchPage().catch(() => null);
  if (turn !== latest) return;
  document.getElementById("offline").hidden = page !== null;
  if (page === null) return;
  showLocalTimes(page);
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
}

async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  if (response.status === 401) location.reload();
  if (!response.headers.get("Content-Type")?.startsWith("text/html") || response.status >= 500) {
    return null;
  }
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function showLocalTimes(page) {
  for (const element of page.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    const isToday = moment.toDateString() === new Date().toDateString();
    element.textContent = (isToday ? "" : `${DAY.format(moment)}, `) + TIME.format(moment);
    element.title = moment.toLocaleString();
  }
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const pairs = pairChildren(old, fresh);
  const kept = new Set(pairs.map(([match]) => match));
  // Removing first means that what stays is seldom moved, and moving would cost it its focus.
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const [match, child] of pairs) {
    if (match) patch(match, child);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? document.importNode(child, true), next);
  }
}

// Each fresh child, with the old one of the same id, or else the next of the same kind.
function pairChildren(old, fresh) {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy([...old.childNodes], kind);
  const isBlank = (node) => node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();
  const hasKeyedChildren = fresh.querySelector(":scope > [id]") !== null;
  return [...fresh.childNodes]
    .filter((child) => !(hasKeyedChildren && isBlank(child)))
    .map((child) => [spare.get(kind(child))?.shift(), child]);
}

async function keepRefreshing() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (!document.hidden) await refresh();
  }
}

showLocalTimes(document);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
keepRefreshing();
