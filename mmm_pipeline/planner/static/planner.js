// Keeps the editor's figures in step with its fields. The server does all the work and answers with the whole
// page, from which this takes the parts that changed. It never writes to a field that a person types in.
"use strict";

const PAUSE_MS = 150;
const form = document.getElementById("editor");
const waiting = [];
let timer = null;
let busy = false;

function ask(action) {
  clearTimeout(timer);
  timer = null;
  if (waiting.at(-1) !== action) waiting.push(action);
  if (!busy) work();
}

// One request at a time, so that a save always names the revision that the last one made.
async function work() {
  busy = true;
  form.setAttribute("aria-busy", "true");
  while (waiting.length) {
    const body = new URLSearchParams(new FormData(form));
    body.set("action", waiting.shift());
    try {
      const response = await fetch(new URL(form.getAttribute("action"), location.origin), { method: "POST", body });
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
    } catch (error) {
      const warning = document.getElementById("offline");
      warning.lastElementChild.textContent = error.cause ?? "";
      warning.hidden = false;
    }
  }
  busy = false;
  if (timer === null) form.removeAttribute("aria-busy");
}

function show(page) {
  const fresh = page.getElementById("editor");
  if (!fresh) throw new Error("No editor", { cause: page.querySelector("[role=alert]")?.textContent });
  const focused = document.activeElement;
  document.getElementById("offline").hidden = true;

  // Other dates bring other months. If more has been typed since, the next answer brings them.
  for (const grid of timer === null && !waiting.length ? fresh.querySelectorAll("[data-shape]:has(tbody tr)") : []) {
    const own = document.getElementById(grid.id);
    if (own.dataset.shape !== grid.dataset.shape) own.replaceWith(grid.cloneNode(true));
  }
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const own = document.getElementById(part.id);
    if (own && own.innerHTML !== part.innerHTML) own.replaceChildren(...part.cloneNode(true).childNodes);
  }
  const fields = new Map([...fresh.querySelectorAll("[aria-describedby]")].map((each) => [each.name, each]));
  for (const own of form.querySelectorAll("[aria-describedby]")) {
    const field = fields.get(own.name);
    if (field?.placeholder !== undefined) own.placeholder = field.placeholder;
    own.ariaInvalid = field?.ariaInvalid ?? null;
  }
  if (form.querySelector("#limits [aria-invalid]")) document.getElementById("limits").open = true;
  if (!focused.isConnected) successorOf(focused)?.focus();
  document.title = page.title;
  history.replaceState(null, "", new URL(page.getElementById("kept").dataset.address, location.origin));
}

function successorOf(gone) {
  if (gone.name === "action") return form.querySelector(gone.value.startsWith("save") ? "#save" : "[value=optimise]");
  return [...form.elements].findLast((each) => each.name === gone.name);
}

// As in a spreadsheet, Enter and the arrows move along a column.
function moveInGrid(event) {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1 }[event.key];
  if (!step) return;
  const column = [...form.querySelectorAll(`[data-column="${event.target.dataset.column}"]`)];
  column[column.indexOf(event.target) + step]?.focus();
  event.preventDefault();
}

form?.addEventListener("input", (event) => {
  if (event.target.id === "name") return;
  form.setAttribute("aria-busy", "true");
  clearTimeout(timer);
  timer = setTimeout(ask, PAUSE_MS, "price");
});
form?.addEventListener("submit", (event) => {
  if (event.submitter.value === "download") return;
  event.preventDefault();
  ask(event.submitter.value);
});
form?.addEventListener("keydown", (event) => {
  if (event.target.dataset.column) moveInGrid(event);
  if (event.target.id === "name" && event.key === "Enter") {
    event.preventDefault();
    ask("save");
  }
});

document.querySelector("[data-copy-link]")?.addEventListener("click", async ({ target }) => {
  try {
    await navigator.clipboard.writeText(location.href);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy link"), 2000);
  } catch {
    // Browsers keep the clipboard from pages that are neither local nor encrypted.
    prompt("Copy this link", location.href);
  }
});
