// Who is waiting, and a page of the stored visits. A page is always fetched whole, so none is missed or shown twice.

import { allow, element, fill, isAllowed, namelessRow, row, ui } from "./dom.js";
import { call } from "./session.js";

const PAGE = 50;

let newerPages = []; // the oldest id of each, newest page first
let oldest = null; // of the page that is shown
let requests = 0;

export function showWaiting(times) {
  fill(ui.waiting, times.map((time) => namelessRow("Stranger", timeOf(time, "waiting since "))));
}

export async function loadVisits() {
  const request = ++requests;
  const query = { name: ui.visitor.value.trim(), ...dayOf(ui.day.value), before: newerPages.at(-1), limit: PAGE + 1 };
  const isSearch = query.name || query.since;
  const visits = (await call("GET", "visits", { query })).reverse();
  if (request !== requests) return;
  const page = visits.slice(0, PAGE);
  oldest = page.at(-1)?.id;
  ui.visits.dataset.empty = isSearch ? "No visit matches. Type the whole name, or pick another day." : "Nobody has come by yet.";
  fill(ui.visits, page.map(visitRow));
  allow(ui.older, visits.length > PAGE);
  allow(ui.newer, newerPages.length > 0);
}

function visitRow({ id, name, removed, time }) {
  const item = name ? row(name, timeOf(time)) : namelessRow(removed ? "Removed person" : "Stranger", timeOf(time));
  item.dataset.id = id;
  return item;
}

function timeOf(dateTime, prefix = "") {
  const time = new Date(dateTime);
  const text = time.toDateString() === new Date().toDateString() ? time.toLocaleTimeString() : time.toLocaleString();
  return Object.assign(element("time", prefix + text), { dateTime });
}

/** In this browser's time zone, as the times are shown. */
function dayOf(date) {
  const [since, until] = ["00:00", "23:59:59.999"].map((time) => new Date(`${date}T${time}`).toJSON());
  return { since, until };
}

function turnTo(pages) {
  newerPages = pages;
  allow(ui.older, false); // until the page is here
  loadVisits().catch((error) => {
    fill(ui.visits, []);
    ui.visits.dataset.empty = error.message;
  });
}

ui.search.oninput = () => turnTo([]);
ui.search.onsubmit = (event) => event.preventDefault();
ui.older.onclick = () => isAllowed(ui.older) && turnTo([...newerPages, oldest]);
ui.newer.onclick = () => isAllowed(ui.newer) && turnTo(newerPages.slice(0, -1));
