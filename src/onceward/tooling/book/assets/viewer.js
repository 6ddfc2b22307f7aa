"use strict";
// Steps through a trace. Everything from the trace is set as text, never as markup.

const byId = (id) => document.getElementById(id);
const changes = JSON.parse(byId("changes").textContent); // The first state, then one entry a step.
const differences = JSON.parse(byId("differences").textContent);
const steps = [...document.querySelectorAll(".sequence li")];
const GAP = 6; // Pixels between the current step and whatever lies over the page.
let current = 0;

function stateAfter(number) {
  return new Map(changes.slice(0, number + 1).flatMap(Object.entries));
}

function addText(parent, tag, text) {
  parent.appendChild(document.createElement(tag)).textContent = text;
}

function fieldRow([name, was, now]) {
  const row = document.createElement("tr");
  addText(row, "th", name);
  const cell = row.insertCell();
  if (was === now) {
    cell.textContent = now;
    return row;
  }
  row.className = "changed";
  if (was !== null) addText(cell, "del", was);
  cell.append(" ");
  if (now !== null) addText(cell, "ins", now);
  return row;
}

function show(number) {
  current = Math.max(0, Math.min(number, steps.length));
  const changed = differences[current - 1] ?? [];
  const fields = [...stateAfter(current)].filter(([, value]) => value !== null);
  byId("changed").replaceChildren(...changed.map(fieldRow));
  byId("state").replaceChildren(...fields.map(([name, value]) => fieldRow([name, value, value])));
  byId("idle").hidden = current === 0 || changed.length > 0;
  byId("position").textContent = current ? `Step ${current} of ${steps.length}` : "The start";
  byId("previous").ariaDisabled = String(current === 0);
  byId("next").ariaDisabled = String(current === steps.length);
  steps.forEach((step, index) => {
    step.ariaCurrent = index + 1 === current ? "step" : null;
  });
  byId("panel").scrollTop = 0;
}

// Into the part of the window that lies below the actors' names, and above the controls or the panel.
function reveal(step) {
  const covers = [byId("controls"), byId("panel")].filter((it) => getComputedStyle(it).position === "fixed");
  const floor = Math.min(...covers.map((it) => it.getBoundingClientRect().top)) - GAP;
  const ceiling = document.querySelector(".lanes").offsetHeight + GAP;
  const { top, bottom } = step.getBoundingClientRect();
  scrollBy(0, Math.min(top - ceiling, Math.max(0, bottom - floor)));
}

function go(number) {
  show(number);
  history.replaceState(null, "", `#step-${current}`);
  if (steps.length) reveal(steps[Math.max(current - 1, 0)]);
}

function showAddressed() {
  const addressed = /^#step-(\d+)$/.exec(location.hash);
  if (addressed) go(Number(addressed[1]));
}

byId("previous").addEventListener("click", () => go(current - 1));
byId("next").addEventListener("click", () => go(current + 1));
steps.forEach((step, index) => step.addEventListener("click", () => go(index + 1)));
addEventListener("hashchange", showAddressed);
addEventListener("keydown", (event) => {
  const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: steps.length }[event.key];
  const isModified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (target === undefined || isModified || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  go(target);
});
byId("panel").hidden = byId("controls").hidden = false;
byId("whole").open = getComputedStyle(byId("panel")).position !== "fixed"; // A phone has no room for it.
show(0);
showAddressed();
