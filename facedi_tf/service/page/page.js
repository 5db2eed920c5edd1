// Names reach the page through textContent alone, so they stay text.

const SIGNALS = { ok: "Live", lost: "Camera lost", ended: "Recording ended", failed: "Not watching; see the log", offline: "No connection" };
const FRAME_MS = 60;
const RETRY_MS = 1000;
const PEOPLE_MS = 15000; // other programs may enrol and remove too
const MOST_ROWS = 200;

const $ = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let people = [];
let shownEnrolment = "null";

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  const answer = response.status === 204 ? null : await response.json();
  if (response.status === 401) signOut("That is not this service's token.");
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return signOut("That is not this service's token.");
  sessionStorage.token = token;
  location.reload();
}

function signOut(reason) {
  sessionStorage.removeItem("token");
  $("door").hidden = $("signal").hidden = true;
  $("sign-in").hidden = false;
  $("sign-in-note").textContent = reason;
  $("token").focus();
}

function note(text, mood = "") {
  $("note").textContent = text && text[0].toUpperCase() + text.slice(1);
  $("note").className = `note ${mood}`;
}

const complain = (error) => note(error.message, "bad");

function showSignal(signal) {
  $("signal").hidden = !sessionStorage.token;
  $("signal").dataset.signal = signal;
  if ($("signal").textContent !== SIGNALS[signal]) $("signal").textContent = SIGNALS[signal];
  $("view").classList.toggle("stale", signal !== "ok");
}

function faceBox({ name, box: [left, top, right, bottom], distance }) {
  const box = element("div", "", "face");
  box.classList.toggle("named", name !== null);
  box.classList.toggle("high", top < 0.09);
  box.style.inset = [top, left, 1 - bottom, 1 - right].map((share) => `${100 * share}%`).join(" "); // mirrored
  box.append(element("bdi", name ?? (distance ? `${(distance / 1000).toFixed(1)} m` : "?")));
  return box;
}

function showEnrolment(enrolment) {
  if (JSON.stringify(enrolment) === shownEnrolment) return;
  shownEnrolment = JSON.stringify(enrolment);
  const guiding = enrolment?.state === "guiding";
  $("guide").hidden = $("cancel").hidden = !guiding;
  $("begin").hidden = $("name").disabled = guiding;
  if (!enrolment) return;
  if (guiding) {
    $("name").value = enrolment.name;
    if ($("advice").textContent !== enrolment.text) $("advice").textContent = enrolment.text;
    $("poses").replaceChildren(...Object.entries(enrolment.poses).map(([pose, done]) => {
      const step = element("li", pose, pose === enrolment.code ? "wanted" : "");
      step.style.setProperty("--done", `${100 * done}%`);
      return step;
    }));
    note("Stand alone at arm's length from the camera, and follow the prompts.");
  } else if (enrolment.state === "done") {
    const twin = enrolment.already_enrolled_as;
    $("name").value = "";
    note(`Enrolled ${enrolment.name}.${twin ? ` This face is also enrolled as ${twin}.` : ""}`, twin ? "bad" : "good");
    loadPeople().catch(complain);
  } else {
    note(enrolment.text, "bad");
  }
}

function row(name, ...details) {
  const item = element("li", "", name === null ? "stranger" : "");
  const badge = element("span", name === null ? "?" : [...name][0].toUpperCase(), "badge");
  badge.ariaHidden = "true";
  item.append(badge, Object.assign(element("bdi", name ?? "Stranger"), { title: name ?? "" }), ...details);
  return item;
}

async function loadVisits() {
  const today = new Date().toDateString();
  const rows = (await call("GET", "visits")).reverse().map((visit) => {
    const time = new Date(visit.time);
    const when = element("time", time.toDateString() === today ? time.toLocaleTimeString() : time.toLocaleString());
    return row(visit.name, when);
  });
  $("visits").replaceChildren(...rows);
}

async function loadPeople() {
  const latest = await call("GET", "people");
  if (JSON.stringify(latest) === JSON.stringify(people)) return;
  people = latest;
  showPeople();
  await loadVisits();
}

function showPeople() {
  const wanted = $("filter").value.trim().toLowerCase();
  const found = people.filter(({ name }) => name.toLowerCase().includes(wanted));
  const rows = found.slice(0, MOST_ROWS).map(({ name, scans }) => {
    const button = element("button", "Remove");
    button.ariaLabel = `Remove ${name}`;
    button.onclick = () => askToRemove(name);
    return row(name, element("small", `${scans} scan${scans === 1 ? "" : "s"}`), button);
  });
  if (found.length > MOST_ROWS) rows.push(element("li", `Type a name to find the other ${found.length - MOST_ROWS}.`));
  $("count").textContent = people.length || "";
  $("people").dataset.empty = people.length ? "Nobody has that name." : "Nobody is enrolled yet.";
  $("people").replaceChildren(...rows);
}

function askToRemove(name) {
  $("doomed").textContent = name;
  $("confirm").returnValue = "";
  $("confirm").onclose = () => $("confirm").returnValue === "remove" && remove(name).catch(complain);
  $("confirm").showModal();
}

async function remove(name) {
  await call("DELETE", `people?${new URLSearchParams({ name })}`);
  note(`Removed ${name}.`);
  await loadPeople();
}

async function watch() {
  let frame = 0;
  let latestVisit = null;
  let peopleDue = 0;
  while (sessionStorage.token) {
    const rest = pause(document.hidden ? RETRY_MS : FRAME_MS);
    try {
      const view = await call("GET", `view?after=${frame}`);
      frame = view.number;
      $("door").hidden = false;
      $("picture").src = `data:image/jpeg;base64,${view.picture}`;
      $("faces").replaceChildren(...view.faces.map(faceBox));
      showSignal(view.signal);
      showEnrolment(view.enrolment);
      if (view.latest_visit !== latestVisit) await loadVisits();
      latestVisit = view.latest_visit;
      if (Date.now() > peopleDue) {
        await loadPeople();
        peopleDue = Date.now() + PEOPLE_MS;
      }
    } catch {
      showSignal("offline");
      latestVisit = null;
      await pause(RETRY_MS);
    }
    await rest;
  }
}

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname);
    signIn(token);
  }
  return Boolean(token);
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("token").value.trim());
};
$("enrol").onsubmit = (event) => {
  event.preventDefault();
  call("POST", "enrolment", { name: $("name").value }).then(showEnrolment, complain);
};
$("cancel").onclick = () => call("DELETE", "enrolment").then(() => note("Cancelled. Nothing was stored."), complain);
$("filter").oninput = showPeople;
$("picture").onload = ({ target }) => $("view").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
window.onhashchange = takeTokenFromLink;

if (!takeTokenFromLink()) {
  if (sessionStorage.token) watch();
  else signOut("");
}
