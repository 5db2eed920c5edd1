// Guided enrolment. Every page shows the guide's advice, but only the page that began an enrolment reports its result.

import { allow, ask, element, isAllowed, say, setText, ui } from "./dom.js";
import { call } from "./session.js";

const LEASE_SECONDS = 4; // the service stops an enrolment whose page has gone, even if it could not say so

export let ownId = null; // each request for the view renews its lease
let shownId = null;

/** `askedId` is what `ownId` was when the view was asked for. */
export function showEnrolment(progress, askedId) {
  if (askedId !== ownId) return;
  showGuide(progress?.state === "guiding" ? progress : null);
  if (ownId && progress?.state !== "guiding") {
    ownId = null;
    report(progress);
  }
}

function showGuide(progress) {
  shownId = progress?.id;
  ui.guide.hidden = !progress;
  allow(ui.cancel, Boolean(progress));
  if (!progress) return;
  setText(ui.advice, progress.text);
  const steps = Object.entries(progress.poses).map(([pose, done]) => {
    const step = element("li", pose, pose === progress.code ? "wanted" : "");
    step.style.setProperty("--done", `${100 * done}%`);
    return step;
  });
  ui.poses.replaceChildren(...steps);
}

function lockForm(isLocked) {
  ui.name.readOnly = isLocked;
  allow(ui.begin, !isLocked);
}

function finish(text, mood) {
  lockForm(false);
  say(ui.note, text, mood);
}

async function begin() {
  lockForm(true);
  try {
    const progress = await call("POST", "enrolment", { body: { name: ui.name.value, lease: LEASE_SECONDS } });
    ownId = progress.id;
    showGuide(progress);
    say(ui.note, "Stand alone at arm's length, and follow the prompts.");
    ui.stage.scrollIntoView({ block: "nearest" });
  } catch (error) {
    finish(error.message, "bad");
  }
}

async function cancel() {
  const id = shownId;
  ownId = null;
  showGuide(null);
  try {
    const stored = await call("DELETE", "enrolment", { query: { id } });
    if (stored) finish(`Too late to cancel: ${stored.name} was enrolled. To undo that, remove them under People.`, "bad");
    else finish("Cancelled. Nothing was stored; press Enrol to start again.");
  } catch {
    finish("The door did not confirm that. Look under People to see whether they were stored.", "bad");
  }
}

function report(progress) {
  if (!progress) return finish("The enrolment was stopped from elsewhere. Look under People, or enrol again.", "bad");
  if (progress.choices.length) return offerChoices(progress);
  if (progress.state === "failed") return finish(`${progress.text}. Press Enrol to try again.`, "bad");
  const other = progress.already_enrolled_as;
  ui.name.value = "";
  if (other) finish(`Enrolled ${progress.name}, with the face of ${other}. If that is one person, remove one name.`, "bad");
  else finish(`Enrolled ${progress.name}. Type the next name when you are ready.`, "good");
}

async function offerChoices({ id, name, choices, already_enrolled_as: other }) {
  const answers = { stop: "Stop", ...(choices.includes("rename") && { rename: "Rename" }), force: "Enrol anyway" };
  const choice = await (other
    ? ask(`This face is enrolled as ${other}`, `Rename them to ${name}, or enrol a second person with this face?`, answers)
    : ask(`This is not the face of ${name}`, "Stop and use another name, or add this face to theirs?", answers));
  try {
    if (choices.includes(choice)) return report(await call("PATCH", "enrolment", { query: { id }, body: { choice } }));
    await call("DELETE", "enrolment", { query: { id } });
    finish("Stopped. Nothing was stored; press Enrol to start again.");
  } catch (error) {
    finish(error.message, "bad");
  }
}

ui.enrol.onsubmit = (event) => {
  event.preventDefault();
  if (isAllowed(ui.begin)) begin();
};
ui.cancel.onclick = (event) => isAllowed(ui.cancel) && event.detail < 2 && cancel(); // not a double click's second
window.onpagehide = () => {
  if (ownId) cancel();
};
