"use strict";
// On every page of the book, "/" goes to the search box.

addEventListener("keydown", (event) => {
  const box = document.getElementById("query");
  if (event.key !== "/" || event.target === box || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  box.focus();
  box.select();
});
