// The token, and the requests that carry it. Signing in or out reloads the page, so nothing outlives a token.

import { ui } from "./dom.js";

const REFUSED = "That token is wrong, or was revoked. Ask an administrator for another.";
const READ_MS = 10_000;
const CHANGE_MS = 60_000; // a removal rewrites the record of visits

export const token = sessionStorage.token;

export function signIn(secret) {
  if (!/^[!-~]+$/.test(secret)) return signOut(REFUSED);
  sessionStorage.token = secret;
  location.reload();
}

export function signOut(reason = "") {
  ui.door.remove(); // at once, in case the reload cannot reach the service
  sessionStorage.removeItem("token");
  sessionStorage.reason = reason;
  location.reload();
}

export function askForToken() {
  ui["sign-in"].hidden = false;
  ui["sign-in-note"].textContent = sessionStorage.reason ?? "";
  sessionStorage.removeItem("reason");
  ui.token.focus();
}

/** Empty values are left out of the query. A refusal is thrown, with the service's `code` as its `cause`. */
export async function call(method, path, { query = {}, body, timeout } = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let response, answer;
  try {
    response = await fetch(`${path}?${parameters}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(timeout ?? (method === "GET" ? READ_MS : CHANGE_MS)), // a fetch has none of its own
      keepalive: method === "DELETE", // even from a page that is closing
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    throw new Error("the door did not answer; check the network, and try again");
  }
  if (response.status === 401 && sessionStorage.token === token) signOut(REFUSED);
  if (!response.ok) throw new Error(answer.error, { cause: answer.code });
  return answer;
}
