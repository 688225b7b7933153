// Keeps a page current, keeps its buttons in step with what is typed, and gives it keys. Every page works without this.
"use strict";

const POLL_MS = 1000;
const byId = (id) => document.getElementById(id);
let stamp = byId("main").dataset.stamp;
let latestFetch = 0;
let isPressing = false;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
// The style sheet holds a deciding button inert for a moment after it appears.
const isSettling = (button) => button.getAnimations().some(({ animationName }) => animationName === "settle");
// Says what each deciding button is and where, so that a swap which changes neither holds nothing up.
const buttonLayout = () =>
  JSON.stringify(all(".decide .choice button").map((button) => [button.id, button.textContent, button.getBoundingClientRect()]));

function gateButtons() {
  const blank = !byId("reason")?.value.trim();
  for (const button of document.querySelectorAll("[data-needs-reason]")) button.disabled = blank;
  for (const hint of document.querySelectorAll(".needs-reason")) hint.classList.toggle("met", !blank);
  if (byId("ticked")) byId("ticked").textContent = all(".triage :checked").length;
}

// Puts a new <main> in, and keeps what the reader has typed, unfolded and focused.
function swap(next, { keepFields }) {
  const old = byId("main");
  const find = (element) => element.id && next.querySelector(`#${CSS.escape(element.id)}`);
  for (const field of keepFields ? old.querySelectorAll("textarea, select, .filters input[id]") : []) {
    if (find(field)) find(field).value = field.value;
  }
  for (const box of all("[type=checkbox]", old)) if (find(box)) find(box).checked = box.checked;
  const folds = [old, next].map((main) => main.querySelectorAll("details"));
  if (folds[0].length === folds[1].length) folds[0].forEach((fold, index) => (folds[1][index].open = fold.open));
  const active = document.activeElement;
  const controls = [old, next].map((main) => [...main.querySelectorAll("a, button, summary, input, select, textarea")]);
  const sameKind = controls.map((all) => all.filter((other) => other.tagName === active.tagName && other.href === active.href));
  const twin = find(active) || sameKind[1][sameKind[0].indexOf(active)];
  const layout = all(".decide .choice button").some(isSettling) ? null : buttonLayout();
  old.replaceWith(next);
  gateButtons();
  next.classList.toggle("settled", layout === buttonLayout());
  if (twin) twin.focus({ preventScroll: true });
  if (twin && active.selectionStart != null) twin.setSelectionRange(active.selectionStart, active.selectionEnd);
}

async function refresh({ asked = false, keepFields = true } = {}) {
  const mine = ++latestFetch;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.getElementById("main");
  if (!next || mine !== latestFetch || (isPressing && !asked)) return;
  stamp = next.dataset.stamp;
  // What someone is deciding on is never changed under them.
  const { seen, follows } = byId("main").dataset;
  const isWaiting = follows !== undefined && !byId("reason")?.value.trim();
  const hold = !asked && !isWaiting && seen !== undefined && seen !== next.dataset.seen;
  byId("changed").hidden = !hold;
  if (hold) return;
  document.title = page.title;
  swap(next, { keepFields });
}

async function poll() {
  try {
    const response = document.hidden ? null : await fetch("stamp");
    if (response) byId("offline").hidden = response.ok;
    if (response?.ok && (await response.text()) !== stamp) await refresh();
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(poll, POLL_MS);
}

// Nothing moves during a click or a drag.
for (const type of ["pointerdown", "pointerup", "pointercancel", "change", "blur"]) {
  window.addEventListener(type, () => (isPressing = type === "pointerdown"));
}

document.addEventListener("input", ({ target }) => {
  if (target.id === "slider") {
    document.querySelector("output").value = target.value > 0 ? `seq ${target.value}` : `commit ${target.value - target.min + 1}`;
  }
  gateButtons();
});

document.addEventListener("change", ({ target }) => {
  if (target.id !== "slider") return;
  history.replaceState(null, "", target.value === target.max ? "skills" : `skills?step=${target.value}`);
  refresh({ asked: true, keepFields: false });
});

// The second click of a double click may land on the next page, where nobody has read its button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".decide .choice button")) event.preventDefault();
  if (event.target.id !== "tick-all") return;
  const boxes = all(".triage [type=checkbox]");
  const tick = boxes.some((box) => !box.checked);
  for (const box of boxes) box.checked = tick;
  gateButtons();
});

// A form is sent once, since the refusal of a second try would hide that the first had worked.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.dataset.sent || (event.submitter && isSettling(event.submitter))) return event.preventDefault();
  event.target.dataset.sent = "yes";
});

// After Back, the browser puts typed text back without any event, and only once the page has loaded.
window.addEventListener("pageshow", ({ persisted }) => {
  for (const form of all("form")) delete form.dataset.sent;
  setTimeout(gateButtons);
  if (persisted) refresh({ asked: true });
});

function moveThroughRows(step) {
  const rows = all(".list li");
  const at = rows.indexOf(document.activeElement.closest(".list li"));
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.querySelector("a").focus();
}

// A key that decides needs Alt, so that typing outside the reason's box can decide nothing.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (event.key === "Escape" && isTyping) return event.target.blur();
  // On a Mac, Alt and a letter types another letter, which must still work in a box.
  const letter = isTyping ? event.key.toUpperCase() : event.code.replace("Key", "");
  const byKey = (name, key) => all(`[${name}]`).find((element) => element.getAttribute(name) === key);
  if (event.altKey) {
    const button = byKey("aria-keyshortcuts", `Alt+${letter}`);
    if (!button) return;
    if (button.disabled && "needsReason" in button.dataset) byId("reason").focus();
    else if (!event.repeat) button.click();
  } else if (isTyping) {
    return;
  } else if (byKey("data-key", event.key)) {
    const element = byKey("data-key", event.key);
    if (element.matches("textarea")) element.focus();
    else element.click();
  } else if (event.key === "j" || event.key === "k") {
    moveThroughRows(event.key === "j" ? 1 : -1);
  } else if (event.key === "Enter" && event.target.matches(".list [type=checkbox]")) {
    event.target.closest("li").querySelector("a").click();
  } else if (event.key === "x") {
    document.activeElement.closest(".list li")?.querySelector("[type=checkbox]")?.click();
  } else {
    return;
  }
  event.preventDefault();
});

byId("changed").querySelector("button").addEventListener("click", () => refresh({ asked: true }));
const { address } = byId("main").dataset;
if (address) history.replaceState(null, "", address);
gateButtons();
setTimeout(poll, POLL_MS);
