const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const getElement = (id) => document.getElementById(id);
const filters = ["status", "name", "reason"].map(getElement);
const tables = queryAll(".list").map((table) => (
  { table, headings: queryAll("thead th", table), rows: [...table.tBodies[0].rows] }
));
const entries = tables.flatMap(({ rows }) => rows);

// Sorting

const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;
const orders = tables.map(() => [1, 1]);

function sortTable(tableIndex, column, sign) {
  const { table, headings, rows } = tables[tableIndex];
  if (column === orders[tableIndex][0] && sign === orders[tableIndex][1]) return;
  orders[tableIndex] = [column, sign];
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyedRows = rows.map((row) => [row.cells[column].dataset.key, row]);
  // Unknown values come last in both directions.
  keyedRows.sort(([a], [b]) => (a === "") - (b === "") || sign * (column ? a - b : compareNames(a, b)));
  table.tBodies[0].replaceChildren();
  for (const [, row] of keyedRows) table.tBodies[0].append(row);
}

tables.forEach(({ headings }, tableIndex) => headings.forEach((heading, column) => {
  heading.querySelector("button").addEventListener("click", () => {
    sortTable(tableIndex, column, orders[tableIndex][0] === column ? -orders[tableIndex][1] : 1);
    saveState();
  });
}));

// Filtering

// Pasted text brings spaces of several kinds and invisible marks, and macOS decomposes accents in file names.
const normalizeText = (text) => text
  .normalize("NFKC").replace(/\p{Cf}/gu, "").replace(/\s+/g, " ").trim().toLowerCase();
const searchTextCache = new WeakMap();

function getSearchTexts(element) {
  if (!searchTextCache.has(element)) {
    const texts = queryAll(".text p", element.closest("li, tr"))
      .filter((item) => item.closest(".rest") === element.closest(".rest"));
    searchTextCache.set(element, {
      names: element.dataset.names.split("\n").map(normalizeText).join("\n"),
      reasons: texts.map((item) => normalizeText(item.textContent)).join("\n"),
    });
  }
  return searchTextCache.get(element);
}

// A study that does not match is shown for those of its collapsed clips that do. Nearly every study has withheld clips,
// so its own status counts, unless errors are looked for.
function filterEntry(entry, status, name, reason) {
  const contains = (element, kind, query) => !query || getSearchTexts(element)[kind].includes(query);
  const hasStatus = !status || entry.dataset.status === status;
  const hasName = contains(entry, "names", name);
  const isMatch = hasStatus && hasName && contains(entry, "reasons", reason);
  const collapsedClips = entry.className === "study" && entry.querySelector(".rest");
  if (!collapsedClips) return isMatch;
  const isMatchingError = (clip) => status === "error" && clip.closest("[data-status]").dataset.status === status;
  const matches = (clip) => (hasStatus || isMatchingError(clip))
    && (hasName || contains(clip, "names", name)) && contains(clip, "reasons", reason);
  const clips = queryAll("[data-names]", collapsedClips);
  for (const clip of clips) clip.hidden = !(isMatch || matches(clip));
  for (const group of queryAll(".refused li", collapsedClips)) group.hidden = !group.querySelector("bdi:not([hidden])");
  const hasMatchingClip = !isMatch && clips.some((clip) => !clip.hidden);
  if (hasMatchingClip !== collapsedClips.classList.contains("searched")) {
    collapsedClips.open = collapsedClips.classList.toggle("searched");
  }
  return isMatch || hasMatchingClip;
}

function applyFilters() {
  const [status, name, reason] = filters.map(({ value }) => normalizeText(value));
  for (const entry of entries) entry.hidden = !filterEntry(entry, status, name, reason);
  for (const { table, rows } of tables) table.parentNode.hidden = rows.every((row) => row.hidden);
  const activeFilters = [status && `status ${status}`, name && `name “${name}”`, reason && `reason “${reason}”`]
    .filter(Boolean);
  const visibleCount = entries.filter((entry) => !entry.hidden).length;
  const summary = `${visibleCount} of ${entries.length} shown: ${activeFilters.join(", ")}.`;
  document.querySelector("output").value = activeFilters.length ? summary : "";
  document.querySelector("main").classList.toggle("brief", getElement("brief").checked);
}

document.querySelector(".filters").addEventListener("input", () => {
  applyFilters();
  saveState();
});

// Back and Reload

function saveState() {
  history.replaceState({ values: filters.map(({ value }) => value), brief: getElement("brief").checked, orders }, "");
}

addEventListener("pageshow", () => {
  if (history.state) {
    filters.forEach((input, index) => input.value = history.state.values[index]);
    getElement("brief").checked = history.state.brief;
    // The report may have been rewritten since, with other tables.
    if (history.state.orders.length === tables.length) {
      history.state.orders.forEach((order, tableIndex) => sortTable(tableIndex, ...order));
    }
  }
  applyFilters();
});

// Enlarging

const dialog = document.querySelector("dialog");
let enlargedFigure;

async function enlargeFigure(figure) {
  enlargedFigure = figure;
  const image = new Image();
  image.src = figure.querySelector("img").src;
  await image.decode();
  if (enlargedFigure !== figure) return;
  const heading = [figure.closest("tr").querySelector("bdi"), ...queryAll("h3 > :not(small)", figure.parentNode)];
  getElement("enlarged").replaceChildren(...heading.flatMap((part) => [" · ", part.cloneNode(true)]).slice(1));
  dialog.style.setProperty("--aspect", image.naturalWidth / 2 / image.naturalHeight);
  dialog.querySelector(".panels").replaceChildren(...queryAll("figcaption span", figure).map((label) => {
    const [panel, caption] = ["figure", "figcaption"].map((tag) => document.createElement(tag));
    caption.append(label.cloneNode(true));
    panel.append(Object.assign(image.cloneNode(), { alt: label.textContent }), caption);
    return panel;
  }));
  if (!dialog.open) dialog.showModal();
}

function stepFigure(offset) {
  const figures = queryAll("main figure").filter((figure) => !figure.closest("[hidden], details:not([open])"));
  enlargeFigure(figures.at((figures.indexOf(enlargedFigure) + offset) % figures.length));
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  if (target.closest("figure button")) enlargeFigure(target.closest("figure"));
});
dialog.addEventListener("click", ({ target }) => {
  if (target.id === "previous" || target.id === "next") stepFigure(target.id === "next" ? 1 : -1);
  else if (!target.closest("h2")) dialog.close();
});
dialog.addEventListener("keydown", ({ key, altKey, metaKey }) => {
  if (!altKey && !metaKey && (key === "ArrowLeft" || key === "ArrowRight")) stepFigure(key === "ArrowRight" ? 1 : -1);
});
dialog.addEventListener("close", () => enlargedFigure.querySelector("button").focus());

// Printing

const openedDetails = [];
addEventListener("beforeprint", () => {
  openedDetails.push(...queryAll("details:not([open])"));
  for (const details of openedDetails) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedDetails.splice(0)) details.open = false;
});
