// Names reach the page as text nodes alone, so they stay text.

export const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((each) => [each.id, each]));

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** A live region is read aloud each time that it is set. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function say(note, text, mood = "") {
  setText(note, text.charAt(0).toUpperCase() + text.slice(1));
  note.className = `note ${mood}`;
}

/** Unlike `disabled`, this leaves the focus on the button. */
export function allow(button, isAllowed) {
  button.ariaDisabled = String(!isAllowed);
}

export const isAllowed = (button) => button.ariaDisabled !== "true";

export function row(name, ...details) {
  const item = element("li");
  const badge = element("span", [...name][0].toUpperCase(), "badge");
  badge.ariaHidden = "true";
  item.append(badge, element("bdi", name), ...details);
  return item;
}

export function namelessRow(label, ...details) {
  const item = row(label, ...details);
  item.className = "nameless";
  item.firstChild.textContent = "?";
  return item;
}

/** Rows that are there already are left in place, with their focus. */
export function fill(list, rows) {
  const hadFocus = list.contains(document.activeElement);
  const wanted = new Set(rows.map((each) => each.outerHTML));
  [...list.children].filter((each) => !wanted.has(each.outerHTML)).forEach((each) => each.remove());
  rows.forEach((each, index) => {
    if (!each.isEqualNode(list.children[index])) list.insertBefore(each, list.children[index] ?? null);
  });
  [...list.children].slice(rows.length).forEach((each) => each.remove());
  if (hadFocus && !list.contains(document.activeElement)) list.focus();
}

/** Resolves to the key of the answer, or to "" for Escape. The first answer has the focus, so it must be the safe one. */
export async function ask(title, text, answers) {
  if (ui.question.open) await closing();
  setText(ui["question-title"], title);
  setText(ui["question-text"], text);
  ui.answers.replaceChildren(
    ...Object.entries(answers).map(([value, label]) => Object.assign(element("button", label), { value })),
  );
  ui.question.returnValue = "";
  ui.question.showModal();
  await closing();
  for (const part of [ui["question-title"], ui["question-text"]]) setText(part, ""); // they may hold a name
  return ui.question.returnValue;
}

const closing = () => new Promise((resolve) => ui.question.addEventListener("close", resolve, { once: true }));
