// The page of two traces side by side.
"use strict";
/* global element, pageData, sectionView */

const sections = /** @type {Section[]} */ (pageData()[0]).filter((section) => section.rows.length);
document.body.append(element("main", "", element("h1", "", document.title), element("div", "sections", ...sections.map(sectionView))));
for (const row of document.querySelectorAll("tr")) {
  row.classList.toggle("significant", ["WORSE", "BETTER", "CHANGED"].includes(row.lastChild?.textContent ?? ""));
}
