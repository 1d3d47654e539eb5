// Keeps a page up to date, and sends uploads.
const SECONDS_BETWEEN_POLLS = { working: 1, stale: 2, settled: 20 };
const fingerprint = (page) => page.getElementById("content").dataset.fingerprint;
const newer = document.getElementById("newer");
const hasContent = document.getElementById("content").dataset.state === "ready";

// Reloading would take away what has been typed, opened or reached by keyboard, so then the reader decides.
let isEditing = false;
let isReading = false;
addEventListener("input", () => (isEditing = true));
addEventListener("keydown", () => (isReading ||= hasContent));
addEventListener("click", (event) => (isReading ||= hasContent && Boolean(event.target.closest("summary, .chart"))));
let isLeaving = false;
addEventListener("beforeunload", () => (isLeaving = true));
addEventListener("pageshow", () => (isLeaving = false));
newer.querySelector("button").addEventListener("click", () => location.reload());

function copyPart(id, page) {
  const [ours, theirs] = [document, page].map((each) => each.getElementById(id));
  if (ours.innerHTML !== theirs.innerHTML) ours.innerHTML = theirs.innerHTML;
}

async function refresh() {
  // The origin has no user name, which `fetch` would refuse in an address.
  const reply = await fetch(location.origin + location.pathname + location.search);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.getElementById("content")) throw new Error(`HTTP ${reply.status}`);
  copyPart("collection", page);
  copyPart("progress", page);
  document.body.dataset.state = page.body.dataset.state;
  if (fingerprint(page) === fingerprint(document)) return;
  if (isEditing || isReading || isLeaving || String(getSelection())) newer.hidden = false;
  else location.reload();
}

function say(element, text) {
  const message = Object.assign(document.createElement("p"), { className: "caution", textContent: text });
  element.replaceChildren(message);
}

async function keepPolling() {
  while (true) {
    const isCollecting = document.querySelector(".pulse.busy");
    const seconds = Math.min(SECONDS_BETWEEN_POLLS[document.body.dataset.state], isCollecting ? 3 : Infinity);
    await new Promise((resume) => setTimeout(resume, 1000 * seconds));
    if (document.hidden) continue;
    await refresh().catch(() => {
      if (!isLeaving) say(document.getElementById("collection"), "The server does not answer, so this page may be out of date.");
    });
  }
}

for (const choice of document.querySelectorAll(".switch input")) {
  choice.addEventListener("change", () => choice.form.requestSubmit());
}

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}

// The file is the request's whole body, so that the server can stream it to disk and stop at the limit.
document.getElementById("upload")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const status = form.querySelector("[role=status]");
  const [file] = form.elements.file.files;
  if (file.size > form.dataset.limit * 1e6) {
    return say(status, `An upload may have ${form.dataset.limit} MB. Add a larger file with tonewatch add FILE.`);
  }
  const fields = new FormData(form);
  fields.set("file", file.name);
  const bar = Object.assign(document.createElement("progress"), { max: file.size, ariaLabel: "Upload" });
  status.replaceChildren(bar);
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.upload.onprogress = (progress) => (bar.value = progress.loaded);
  request.onloadend = () => {
    if (request.response?.next) location.assign(request.response.next);
    else say(status, request.response?.detail ?? `The upload failed (HTTP ${request.status}).`);
  };
  request.open("POST", `${location.origin}/change/upload?${new URLSearchParams(fields)}`);
  request.send(file);
});

keepPolling();
