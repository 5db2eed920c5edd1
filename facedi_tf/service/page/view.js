// The picture, and whether it can be trusted.

import { element, setText, ui } from "./dom.js";

const SIGNALS = {
  ok: ["Live", ""],
  lost: ["Camera lost", "The camera gives no frames. Check its cable; the door carries on when it is back."],
  stalled: ["Camera stalled", "No new frame has come. If this lasts, check the camera and restart the service."],
  failed: ["Not watching", "The door cannot watch. Its log says why; mend that, and restart it if need be."],
  ended: ["Recording ended", "To play it again, restart the service with --repeat."],
  offline: ["No connection", "The door does not answer. Check the network and the service; this page keeps trying."],
};
const LABEL_ROOM = 0.09; // of the picture's height; a face any higher has its label below
const LONGEST_LABEL = 24; // that fits by a face; a longer one goes across the top of the picture

export function showView({ picture, faces, signal, health }) {
  ui.picture.src = `data:image/jpeg;base64,${picture}`;
  ui.faces.replaceChildren(...faces.flatMap(faceBox));
  showSignal(signal, warnings(health));
}

export function showSignal(signal, others = []) {
  const [label, advice] = SIGNALS[signal];
  ui.signal.hidden = false;
  ui.signal.dataset.signal = signal;
  setText(ui.signal, label);
  setText(ui.trouble, [advice, ...others].filter(Boolean).join(" "));
  ui.view.classList.toggle("stale", signal !== "ok");
}

function warnings({ status, webhook, sync, sync_age: age }) {
  const staleness = age === null ? "have never been shared" : `were last shared ${Math.ceil(age / 60)} min ago`;
  return [
    status === "not_storing" && "Visits cannot be stored. Free the door's disk, and do not stop it until then.",
    webhook === "failing" && "The webhook is failing. Check its receiver; the visits wait for it.",
    sync === "failing" && `People ${staleness}. Check the shared database.`,
  ];
}

function faceBox({ name, box: [left, top, right, bottom], distance }) {
  const box = element("div", "", "face");
  box.classList.toggle("named", name !== null);
  box.classList.toggle("high", top < LABEL_ROOM);
  box.style.inset = [top, left, 1 - bottom, 1 - right].map((share) => `${100 * share}%`).join(" "); // mirrored
  const label = element("bdi", name ?? (distance ? `${(distance / 1000).toFixed(1)} m` : "?"));
  if (label.textContent.length > LONGEST_LABEL) return [box, label];
  box.append(label);
  return [box];
}

ui.picture.onload = () => ui.view.style.setProperty("--aspect", ui.picture.naturalWidth / ui.picture.naturalHeight);
