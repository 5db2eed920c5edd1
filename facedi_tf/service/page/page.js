// Signing in, and the loop that keeps each part of the page up to date.

import { ui } from "./dom.js";
import { ownId, showEnrolment } from "./enrolment.js";
import { loadPeople } from "./people.js";
import { askForToken, call, signIn, signOut, token } from "./session.js";
import { showSignal, showView } from "./view.js";
import { loadVisits, showWaiting } from "./visits.js";

const FRAME_MS = 60;
const RETRY_MS = 1000;
const ANSWER_MS = 3000; // the service answers within a second, even with no new frame

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Asks until there is an answer. `query` is a function, since it may change meanwhile. */
async function keepAsking(path, query = () => ({})) {
  for (;;) {
    try {
      const asked = query();
      return [await call("GET", path, { query: asked, timeout: ANSWER_MS }), asked];
    } catch (error) {
      showSignal(error.cause ? "failed" : "offline");
      showWaiting([]);
      await pause(RETRY_MS);
    }
  }
}

/** A function that loads when it is given a new version: one load at a time, and again after a failure. */
function whenChanged(load) {
  let loaded, isLoading;
  return async (version) => {
    if (isLoading || version === loaded) return;
    isLoading = true;
    loaded = await load().then(() => version, () => pause(RETRY_MS));
    isLoading = false;
  };
}

async function run() {
  const [{ scopes }] = await keepAsking("token");
  if (!scopes.includes("watch")) return signOut("That token may not watch. Ask an administrator for one that may.");
  const isAdmin = scopes.includes("admin");
  ui.door.hidden = ui["sign-out"].hidden = false;
  ui.enrol.hidden = ui.roster.hidden = !isAdmin;

  const refreshVisits = whenChanged(loadVisits);
  const refreshPeople = whenChanged(loadPeople);
  let frame = 0;
  for (;;) {
    const rest = pause(document.hidden ? RETRY_MS : FRAME_MS);
    const [view, asked] = await keepAsking("view", () => ({ after: frame, enrolment: ownId }));
    showView(view);
    showWaiting(view.waiting);
    showEnrolment(view.enrolment, asked.enrolment);
    refreshVisits(`${view.revision} ${view.latest_visit}`);
    if (isAdmin) refreshPeople(view.revision);
    frame = view.number;
    await rest;
  }
}

function takeTokenFromLink() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (secret) {
    history.replaceState(null, "", location.pathname);
    signIn(secret);
  }
  return Boolean(secret);
}

ui["sign-in"].onsubmit = (event) => {
  event.preventDefault();
  signIn(ui.token.value.trim());
};
ui["sign-out"].onclick = () => signOut();
window.onhashchange = takeTokenFromLink;

if (!takeTokenFromLink()) {
  if (token) run();
  else askForToken();
}
