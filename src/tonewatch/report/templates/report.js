const read = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const series = read("series") ?? [];
const tables = { series: Map.groupBy(series, (row) => row.topic) };
const night = matchMedia("screen and (prefers-color-scheme: dark)");
const AXIS_WIDTH = 72;
const NARROWEST_PANEL = 300;
const LEGEND_ENTRY_WIDTH = 110;
const ERRORS_ONLY = 1;

async function draw(element, spec, rows) {
  const swaps = new Map(Object.entries(night.matches ? read("dark") : {}));
  const coloured = JSON.parse(JSON.stringify(spec), (_, value) => swaps.get(value) ?? value);
  const tooltip = { theme: night.matches ? "dark" : "light" };
  const options = { renderer: "svg", actions: false, tooltip, logLevel: ERRORS_ONLY };
  element.embedded?.finalize();
  element.embedded = await vegaEmbed(element, { ...coloured, datasets: { rows: structuredClone(rows) } }, options);
  await new Promise((resume) => setTimeout(resume)); // a long page stays responsive
}

function needsDrawing(element, width) {
  const state = `${width} ${night.matches}`;
  if (element.drawn === state) return false;
  element.drawn = state;
  return true;
}

function innerWidthOf(panel) {
  const style = getComputedStyle(panel);
  return panel.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
}

const addressOf = (element, row) => `${element.dataset.href}&day=${row.window}`;

// A finger cannot hover, and nor can a key, so they get a window's values under the chart.
function readOut(element, row) {
  const lines = Object.entries(row.tip).map(([label, value]) =>
    Object.assign(document.createElement("div"), { textContent: `${label}: ${value}` }),
  );
  if (element.dataset.href) {
    const link = { href: addressOf(element, row), textContent: "The stories behind it" };
    lines.push(Object.assign(document.createElement("a"), link));
  }
  element.chosen = row.window;
  element.nextElementSibling.replaceChildren(...lines);
  for (const mark of windowMarks(element)) mark.classList.toggle("chosen", mark.__data__.datum.window === row.window);
}

const windowMarks = (element) => [...element.querySelectorAll(".over_tone_marks path")];

function answerKey(element, event) {
  const rows = windowMarks(element).map((mark) => mark.__data__.datum);
  const position = rows.findIndex((row) => row.window === element.chosen);
  const steps = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: rows.length - 1 };
  if (event.key in steps) {
    event.preventDefault();
    const next = position < 0 && event.key === "ArrowLeft" ? rows.at(-1) : rows[steps[event.key]];
    if (next) readOut(element, next);
  } else if (event.key === "Enter" && position >= 0 && element.dataset.href) {
    location.assign(addressOf(element, rows[position]));
  }
}

function answerClick(element, event) {
  const row = event.target.__data__?.datum;
  if (!row?.tip) return;
  if (element.dataset.href && element.dataset.pointer === "mouse") location.assign(addressOf(element, row));
  else readOut(element, row);
}

async function drawCards() {
  for (const element of document.querySelectorAll("[data-topic]")) {
    const { topic, rows } = element.dataset;
    const spec = read("card");
    const width = innerWidthOf(element.parentElement) - AXIS_WIDTH;
    if (!needsDrawing(element, width)) continue;
    const own = tables[rows]?.get(topic) ?? read(rows);
    const hasAttention = own.some((row) => row.attention !== null);
    spec.vconcat = spec.vconcat.filter((panel) => hasAttention || panel.name !== "attention");
    for (const panel of spec.vconcat) panel.width = width;
    element.onpointerdown = (event) => (element.dataset.pointer = event.pointerType);
    element.onclick = (event) => answerClick(element, event);
    element.onkeydown = (event) => answerKey(element, event);
    await draw(element, spec, own);
  }
}

function narrowed(spec, width) {
  if (spec.facet) {
    if (width < spec.columns * (NARROWEST_PANEL + AXIS_WIDTH)) spec.columns = 1;
    spec.spec.width = Math.min(spec.spec.width, width / spec.columns - AXIS_WIDTH);
  }
  for (const panel of spec.vconcat ?? [spec]) panel.width &&= Math.min(panel.width, width - AXIS_WIDTH);
  spec.config.legend.columns = Math.max(1, Math.floor((width - AXIS_WIDTH) / LEGEND_ENTRY_WIDTH));
  return spec;
}

async function drawFigures() {
  for (const element of document.querySelectorAll("details[open] [data-figure]")) {
    const name = element.dataset.figure;
    const width = innerWidthOf(element.parentElement);
    if (!needsDrawing(element, width)) continue;
    await draw(element, narrowed(read(`${name}-spec`), width), read(`${name}-rows`) ?? series);
  }
}

let drawing = Promise.resolve();
const redraw = () => (drawing = drawing.then(drawCards).then(drawFigures));
redraw();
addEventListener("resize", redraw);
night.addEventListener("change", redraw);
document.getElementById("figures")?.addEventListener("toggle", redraw);
