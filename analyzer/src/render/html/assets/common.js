// What the charts share. Names reach the page only as `textContent` or on a canvas.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const redraws = [];

function size(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  for (const unit of ["KiB", "MiB", "GiB", "TiB", "PiB"]) {
    if (value < 1023.95) return `${value.toFixed(1)} ${unit}`;
    value /= 1024;
  }
  return `${value.toFixed(1)} EiB`;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

// Gives a cleared context in CSS pixels, and the page's colours by name.
function beginDrawing(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const style = getComputedStyle(canvas);
  const known = {};
  const colour = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
  pen.font = `12px ${colour("mono")}`;
  return { pen, width, colour, letter: pen.measureText("m").width };
}

// A name's end says more than its namespaces do.
function fit(text, letters) {
  if (text.length <= letters) return text;
  if (letters < 4) return "";
  return text.includes("::") ? `…${text.slice(1 - letters)}` : `${text.slice(0, letters - 1)}…`;
}

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${below + tip.offsetHeight > innerHeight ? event.clientY - tip.offsetHeight - 10 : below}px`;
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  redraws.forEach((redraw) => redraw());
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setDark(prefersDark.matches);
prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
byId("theme").hidden = false;
byId("theme").addEventListener("click", () => setDark(!document.documentElement.classList.contains("dark")));
addEventListener("resize", () => redraws.forEach((redraw) => redraw()));
