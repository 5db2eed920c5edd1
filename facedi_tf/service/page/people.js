// The people who are enrolled.

import { ask, element, fill, row, say, ui } from "./dom.js";
import { call } from "./session.js";

const MOST_ROWS = 200;

let people = [];

export async function loadPeople() {
  people = await call("GET", "people");
  showPeople();
}

function showPeople() {
  const wanted = ui.filter.value.trim().toLowerCase();
  const found = people.filter(({ name }) => name.toLowerCase().includes(wanted));
  const rows = found.slice(0, MOST_ROWS).map(personRow);
  if (found.length > MOST_ROWS) rows.push(element("li", `Type a name to find the other ${found.length - MOST_ROWS}.`));
  ui.count.textContent = people.length || "";
  ui.people.dataset.empty = people.length ? "Nobody has that name. Try a part of it." : "Nobody yet. Type a name to enrol.";
  fill(ui.people, rows);
}

function personRow({ name, scans }) {
  const button = element("button", "Remove", "small");
  button.ariaLabel = `Remove ${name}`;
  button.onclick = () => remove(name);
  return row(name, element("small", `${scans} scan${scans === 1 ? "" : "s"}`), button);
}

async function remove(name) {
  const consequence = "Their face is erased, and so is their name on their visits. This cannot be undone.";
  if ((await ask(`Remove ${name}?`, consequence, { keep: "Keep", remove: "Remove" })) !== "remove") return;
  try {
    await call("DELETE", "people", { query: { name } });
    say(ui["people-note"], "");
    say(ui.note, ""); // which may hold their name
  } catch (error) {
    say(ui["people-note"], error.message, "bad");
  }
}

ui.filter.oninput = showPeople;
