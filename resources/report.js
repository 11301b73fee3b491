"use strict";

for (const select of document.querySelectorAll("select")) {
  select.onchange = () => {
    const options = select.closest(".choice").querySelectorAll(":scope > div");
    options.forEach((option, place) => (option.hidden = place !== select.selectedIndex));
  };
}

function numberIn(text) {
  const plain = text.replaceAll("−", "-").replaceAll(",", "").replace("inf", "Infinity");
  return parseFloat(plain);
}

for (const heading of document.querySelectorAll("th")) {
  heading.onclick = () => {
    const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const body = heading.closest("table").tBodies[0];
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
    const rows = [...body.rows].map((row) => {
      const text = row.cells[heading.cellIndex].textContent;
      return { row, empty: !text, key: heading.className === "n" ? numberIn(text) : text };
    });
    // Empty cells come last either way.
    rows.sort((a, b) => a.empty - b.empty || way * ((a.key > b.key) - (a.key < b.key)));
    body.replaceChildren();
    rows.forEach(({ row }) => body.append(row));
  };
}
