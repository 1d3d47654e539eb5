const read = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const series = read("series") ?? [];
const tables = { series: Map.groupBy(series, (row) => row.topic) };
const night = matchMedia("screen and (prefers-color-scheme: dark)");
const AXIS_WIDTH = 72;

async function draw(element, spec, rows) {
  const swaps = new Map(Object.entries(night.matches ? read("dark") : {}));
  const coloured = JSON.parse(JSON.stringify(spec), (_, value) => swaps.get(value) ?? value);
  const options = { renderer: "svg", actions: false, tooltip: { theme: night.matches ? "dark" : "light" } };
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

async function drawCards() {
  for (const element of document.querySelectorAll("[data-topic]")) {
    const { topic, rows, href } = element.dataset;
    const spec = read("card");
    const width = element.parentElement.clientWidth - 32 - AXIS_WIDTH;
    if (!needsDrawing(element, width)) continue;
    const own = tables[rows]?.get(topic) ?? read(rows);
    const hasAttention = own.some((row) => row.attention !== null);
    spec.vconcat = spec.vconcat.filter((panel) => hasAttention || panel.name !== "attention");
    for (const panel of spec.vconcat) panel.width = width;
    await draw(element, spec, own);
    element.embedded.view.addEventListener("click", (_, item) => {
      if (href && item?.datum?.window) location.assign(`${href}&day=${item.datum.window}`);
    });
  }
}

async function drawFigures() {
  for (const element of document.querySelectorAll("details[open] [data-figure]")) {
    const name = element.dataset.figure;
    if (needsDrawing(element)) await draw(element, read(`${name}-spec`), read(`${name}-rows`) ?? series);
  }
}

let drawing = Promise.resolve();
const redraw = () => (drawing = drawing.then(drawCards).then(drawFigures));
redraw();
addEventListener("resize", redraw);
night.addEventListener("change", redraw);
document.getElementById("figures")?.addEventListener("toggle", redraw);
