// The table of the largest lines, for the categories that the flame graph shows.
function showLines(categories, measure, whole) {
  const ROWS = 15;
  const sums = new Map();
  for (const [name, bytes, objects] of categories.flatMap((category) => category.lines)) {
    const sum = sums.get(name) ?? { name, bytes: 0, objects: 0 };
    sums.set(name, { name, bytes: sum.bytes + bytes, objects: sum.objects + objects });
  }
  const lines = [...sums.values()].filter((line) => line[measure]).sort((a, b) => b[measure] - a[measure]);
  const body = byId("flame-lines");
  body.replaceChildren();
  for (const line of lines.slice(0, ROWS)) {
    const row = body.insertRow();
    const head = row.appendChild(Object.assign(document.createElement("th"), { scope: "row" }));
    head.appendChild(document.createElement("code")).textContent = line.name;
    for (const text of [size(line.bytes), line.objects.toLocaleString("en"), percent(line[measure], whole)]) {
      row.insertCell().textContent = text;
    }
  }
}
