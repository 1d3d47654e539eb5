const read = (id) => JSON.parse(document.getElementById(id).textContent);
const series = read("series");
const tables = { series: Map.groupBy(series, (row) => row.topic) };
const AXIS_WIDTH = 72;

async function draw(element, spec, rows) {
  element.embedded?.finalize();
  const options = { renderer: "svg", actions: false };
  element.embedded = await vegaEmbed(element, { ...spec, datasets: { rows: structuredClone(rows) } }, options);
  await new Promise((resume) => setTimeout(resume)); // a long page stays responsive
}

async function drawCards() {
  for (const element of document.querySelectorAll("[data-topic]")) {
    const spec = read("card");
    const width = element.parentElement.clientWidth - 32 - AXIS_WIDTH;
    if (width === element.drawnWidth) continue;
    element.drawnWidth = width;
    for (const panel of spec.vconcat) panel.width = width;
    await draw(element, spec, tables[element.dataset.rows]?.get(element.dataset.topic) ?? read(element.dataset.rows));
  }
}

async function drawFigures() {
  for (const element of document.querySelectorAll("details[open] [data-figure]:empty")) {
    const name = element.dataset.figure;
    await draw(element, read(`${name}-spec`), read(`${name}-rows`) ?? series);
  }
}

let drawing = drawCards().then(drawFigures);
addEventListener("resize", () => (drawing = drawing.then(drawCards)));
document.getElementById("figures").addEventListener("toggle", () => (drawing = drawing.then(drawFigures)));
