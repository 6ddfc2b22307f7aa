"use strict";
// Searches the entries that this page carries. They and the query are set as text, never as markup.

const box = document.getElementById("query");
const results = document.getElementById("results");
const MOST_SHOWN = 60;
const AROUND = 70; // Characters shown before a match in a long text. Twice as many follow it.

// So `ticket-lost`, `ticket_lost` and "Ticket lost" are alike, and so are `CAS-1` and "cas1".
const WORD = /[\p{L}\p{M}]+|\p{N}+/gu;
const wordsOf = (text) => text.toLowerCase().match(WORD) ?? [];
const spaced = (text) => ` ${wordsOf(text).join(" ")} `;
const stem = (word) => (word.length > 4 ? word.replace(/(es|s|ed|ing)$/, "") : word);
// A word may be unfinished, unless it is short or a number: RUN-1 is not RUN-10.
const begun = (word) => (word.length < 3 || /\p{N}/u.test(word) ? ` ${word} ` : ` ${stem(word)}`);

const entries = JSON.parse(document.getElementById("entries").textContent).map(
  ([kind, names, page, title, text, more]) => ({
    kind, names, page, title, text, more,
    asNames: names.map(spaced),
    asText: spaced(`${title} ${text}`),
    asMore: spaced(more),
  }),
);

function score(entry, query) {
  const words = wordsOf(query);
  const phrase = ` ${words.join(" ")}`;
  const named = entry.asNames.join("");
  const hasAll = (text) => words.every((word) => text.includes(begun(word)));
  const grades = [
    entry.names.includes(query.trim()),
    entry.asNames.includes(`${phrase} `),
    hasAll(named),
    entry.asText.includes(`${phrase} `),
    entry.asMore.includes(`${phrase} `),
    hasAll(named + entry.asText),
    hasAll(named + entry.asText + entry.asMore),
  ];
  return grades.includes(true) ? grades.length - grades.indexOf(true) : 0;
}

// For a whole message that is pasted in: the names that it holds, the longest first.
function scoreWithin(entry, query) {
  const message = spaced(query);
  return Math.max(0, ...entry.asNames.filter((it) => it.trim() && message.includes(it)).map((it) => it.length));
}

function ranked(query, grade) {
  const scored = entries.map((entry) => [grade(entry, query), entry]).filter(([points]) => points);
  return scored.sort(([left], [right]) => right - left).map(([, entry]) => entry);
}

function matchesIn(text, words) {
  return [...text.matchAll(WORD)].filter((it) => words.some((word) => spaced(it[0]).startsWith(begun(word))));
}

function addMarked(parent, tag, text, words) {
  const element = parent.appendChild(document.createElement(tag));
  let at = 0;
  for (const match of matchesIn(text, words)) {
    element.append(text.slice(at, match.index));
    element.appendChild(document.createElement("mark")).textContent = match[0];
    at = match.index + match[0].length;
  }
  element.append(text.slice(at));
  return element;
}

function itemFor(entry, words) {
  const item = document.createElement("li");
  const link = item.appendChild(document.createElement("a"));
  link.setAttribute("href", entry.page);
  addMarked(link, "strong", entry.names[0], words);
  addMarked(link, "span", ` ${entry.title} `, words);
  addMarked(link, "span", entry.kind, []).className = "mark quiet";
  addMarked(link, "p", entry.text, words);
  const shown = spaced(`${entry.names[0]} ${entry.title} ${entry.text}`);
  const [match] = matchesIn(entry.more, words.filter((word) => !shown.includes(begun(word))));
  if (match) {
    const excerpt = entry.more.slice(Math.max(0, match.index - AROUND), match.index + 2 * AROUND);
    addMarked(link, "p", `…${excerpt}…`, words).className = "aside";
  }
  return item;
}

function search() {
  const query = box.value;
  const words = wordsOf(query);
  let found = words.length ? ranked(query, score) : [];
  const isLoose = !found.length;
  if (isLoose) found = ranked(query, scoreWithin);
  results.replaceChildren(...found.slice(0, MOST_SHOWN).map((entry) => itemFor(entry, words)));
  const count = `${found.length} found${found.length > MOST_SHOWN ? `; these are the first ${MOST_SHOWN}` : ""}.`;
  const none = `Nothing has ${words.length > 1 ? "all of " : ""}“${query.trim()}”.`;
  const summary = isLoose ? `${none}${found.length ? " These are named in it." : ""}` : count;
  document.getElementById("summary").textContent = query.trim() ? summary : "";
}

box.addEventListener("input", () => {
  search();
  history.replaceState(null, "", `?${new URLSearchParams({ q: box.value })}`);
});
box.form.addEventListener("submit", (event) => {
  event.preventDefault();
  results.querySelector("a")?.click();
});
addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [box, ...results.querySelectorAll("a")];
  if (!move || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + move]?.focus();
});
box.value = new URLSearchParams(location.search).get("q") ?? "";
box.focus();
search();
