"use strict";
// Steps through a trace. Everything from the trace is set as text, never as markup.

const byId = (id) => document.getElementById(id);
const changes = JSON.parse(byId("changes").textContent); // The first state, then one entry a step.
const steps = [...document.querySelectorAll(".sequence li")];
let current = 0;

function stateAfter(number) {
  return new Map(changes.slice(0, number + 1).flatMap(Object.entries));
}

function addText(parent, tag, text) {
  parent.appendChild(document.createElement(tag)).textContent = text;
}

function fieldRow(name, was, now) {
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
  const before = stateAfter(Math.max(current - 1, 0));
  const fields = [...stateAfter(current)].map(([name, now]) => [name, before.get(name) ?? null, now]);
  const present = fields.filter(([, was, now]) => was !== null || now !== null);
  byId("state").replaceChildren(...present.map((field) => fieldRow(...field)));
  byId("position").textContent = current ? `Step ${current} of ${steps.length}` : "The start";
  byId("previous").ariaDisabled = String(current === 0);
  byId("next").ariaDisabled = String(current === steps.length);
  steps.forEach((step, index) => {
    step.ariaCurrent = index + 1 === current ? "step" : null;
  });
  const fieldsBox = document.querySelector(".fields");
  fieldsBox.scrollTop = fieldsBox.querySelector(".changed")?.offsetTop ?? 0;
}

function go(number) {
  show(number);
  history.replaceState(null, "", `#step-${current}`);
  steps[Math.max(current - 1, 0)]?.scrollIntoView({ block: "nearest" });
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
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target);
});
byId("panel").hidden = false;
show(0);
showAddressed();
