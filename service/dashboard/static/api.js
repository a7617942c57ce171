// Sends requests to the service, and turns each failure into an Error that says what to do.

import { pageOwner, setOffline } from "./live.js";

let csrfToken = document.querySelector("meta[name=csrf-token]").content;

export async function request(method, url, body, headers = {}) {
  const send = () =>
    fetch(url, {
      method,
      body,
      headers: { "X-CSRF-Token": csrfToken, ...headers },
      keepalive: method === "DELETE", // It may be sent as the page closes.
    }).catch(() => null);
  let response = await send();
  const isUnexplained = !response || response.status === 403 || response.status >= 500;
  if (isUnexplained && (await renewToken())) response = await send();
  if (!response) {
    throw new Error("The request could not be sent. If a file has changed, choose it again.");
  }
  if (!response.ok) throw await errorOf(response);
  return response;
}

export async function signOut() {
  try {
    csrfToken = (await fetchSession()).csrf_token;
    await request("POST", "/admin/logout");
  } catch (error) {
    if (error.status !== 401) throw error;
  }
}

export function newKey() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

export function filledFields(form, submitter) {
  const fields = new FormData();
  for (const [name, value] of new FormData(form, submitter)) {
    if (value instanceof File ? value.name : value) fields.append(name, value);
  }
  for (const { name, value } of form.querySelectorAll("[data-list]")) {
    fields.delete(name);
    for (const line of value.split("\n")) if (line.trim()) fields.append(name, line.trim());
  }
  return fields;
}

// Signing in from another tab replaces the cookie, and with it the token.
async function renewToken() {
  const session = await fetchSession();
  if (session.csrf_token === csrfToken) return false;
  if (session.owner !== pageOwner(document)) {
    throw new Error(`Another tab has signed in as ${session.owner}. Reload this page.`);
  }
  csrfToken = session.csrf_token;
  return true;
}

async function fetchSession() {
  const response = await fetch("/admin/session").catch(() => null);
  if (!response || response.status >= 500) {
    setOffline(true);
    throw Object.assign(new Error("The service did not answer. Try again when it is back."), {
      isOutage: true,
    });
  }
  if (!response.ok) throw await errorOf(response);
  return response.json();
}

async function errorOf(response) {
  const { status } = response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The service responded with ${status}. Try again.`;
  return Object.assign(new Error(message), { status, code: error?.code, param: error?.param, rows: error?.errors });
}
