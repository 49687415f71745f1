// A strip for each kind of memory of one process. A point is [nanoseconds, total, cached].
function startTimeline(processes) {
  const [LEFT, RIGHT, TOP, AXIS, GAP] = [84, 12, 22, 24, 26];
  const [canvas, status, picker] = ["canvas", "status", "process"].map((id) => byId(`timeline-${id}`));
  let process = processes[0];
  let cursor = null;

  const end = () => Math.max(process.end, 1);
  const plotWidth = () => canvas.clientWidth - LEFT - RIGHT;
  const xOf = (time) => LEFT + Math.min(time / end(), 1) * plotWidth();
  const amount = (kind, value) => (kind.memory === "handle" ? value.toLocaleString("en") : size(value));
  const highest = (kind) => Math.max(...kind.points.map((point) => point[1]));
  const peaksOf = (kind) => process.peaks.filter((peak) => peak.memory === kind.memory);
  const events = () => [
    ...process.peaks.map(({ time, name, bytes }) => ({ time, text: `peak of ${name}: ${size(bytes)}` })),
    ...process.failures.map(({ time, name }) => ({ time, text: `failure: ${name}` })),
  ].sort((a, b) => a.time - b.time);

  function moment(time) {
    const units = [[72e11, 36e11, "h"], [3e11, 6e10, "min"], [1e9, 1e9, "s"], [0, 1e6, "ms"]];
    const [, unit, name] = units.find(([least]) => end() >= least);
    return [time / unit, name, unit];
  }
  const momentText = (time) => `${+moment(time)[0].toPrecision(3)} ${moment(time)[1]}`;

  function ticks() {
    const [length, , unit] = moment(end());
    const power = 10 ** Math.floor(Math.log10(length / 10));
    const step = [1, 2, 5, 10, 20, 50].map((factor) => factor * power).find((each) => length / each <= plotWidth() / 90);
    return Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => index * step * unit);
  }

  function trace(pen, kind, yOf, value) {
    pen.beginPath();
    pen.moveTo(LEFT, yOf(0));
    let y = yOf(0);
    for (const point of kind.points) {
      pen.lineTo(xOf(point[0]), y);
      pen.lineTo(xOf(point[0]), (y = yOf(value(point))));
    }
    pen.lineTo(xOf(end()), y);
  }

  function drawStrip({ pen, colour }, kind, top, height) {
    const most = Math.max(highest(kind), ...peaksOf(kind).map((peak) => peak.bytes)) || 1;
    const yOf = (value) => top + height * (1 - value / most);
    pen.fillStyle = colour("line");
    for (const value of [0, most]) pen.fillRect(LEFT, Math.round(yOf(value)), plotWidth(), 1);
    pen.fillStyle = pen.strokeStyle = colour(kind.memory);
    for (const [alpha, value] of [[0.12, (point) => point[1]], [0.25, (point) => point[1] - point[2]]]) {
      trace(pen, kind, yOf, value);
      pen.lineTo(xOf(end()), yOf(0));
      pen.globalAlpha = alpha;
      pen.fill();
    }
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    trace(pen, kind, yOf, (point) => point[1]);
    pen.stroke();
    peaksOf(kind).forEach((peak, index) => drawPeak({ pen, colour }, peak, yOf, index === 0));
    pen.textAlign = "right";
    pen.fillText(kind.memory, LEFT - 8, top + height / 2);
    pen.fillStyle = colour("dim");
    pen.fillText(amount(kind, most), LEFT - 8, top);
    pen.fillText("0", LEFT - 8, top + height);
  }

  function drawPeak({ pen, colour }, { time, bytes }, yOf, hasLabel) {
    const [x, y] = [xOf(time), yOf(bytes)];
    pen.fillRect(x - 0.75, y, 1.5, yOf(0) - y);
    pen.beginPath();
    pen.arc(x, y, 3.5, 0, 2 * Math.PI);
    pen.fill();
    const onRight = x > LEFT + plotWidth() / 2;
    pen.save();
    [pen.textAlign, pen.fillStyle] = [onRight ? "right" : "left", colour("text")];
    if (hasLabel) pen.fillText(`peak ${size(bytes)}`, x + (onRight ? -8 : 8), y + 10);
    pen.restore();
  }

  function drawFailures({ pen, colour }, bottom) {
    pen.fillStyle = colour("failed");
    process.failures.forEach(({ time, name }, index) => {
      const x = Math.round(xOf(time));
      const onRight = x > LEFT + plotWidth() / 2;
      pen.fillRect(x - 1, TOP, 2, bottom - TOP);
      pen.textAlign = onRight ? "right" : "left";
      if (index < 3) pen.fillText(name, x + (onRight ? -6 : 6), bottom - 9 - 14 * index);
    });
  }

  // Every mark has a tick, and those whose label has room get a line.
  function drawMarks({ pen, colour, letter, width }, bottom) {
    let free = 0;
    pen.textAlign = "left";
    pen.fillStyle = pen.strokeStyle = colour("dim");
    pen.lineWidth = 1;
    pen.setLineDash([3, 4]);
    for (const mark of process.marks) {
      const x = Math.round(xOf(mark.time)) + 0.5;
      const label = fit(mark.label, 20);
      const start = Math.min(x, width - label.length * letter);
      pen.fillRect(x - 0.5, TOP - 7, 1, 5);
      if (start < free) continue;
      pen.fillText(label, start, 7);
      free = start + Math.max(label.length + 2, 14) * letter;
      pen.beginPath();
      pen.moveTo(x, TOP);
      pen.lineTo(x, bottom);
      pen.stroke();
    }
    pen.setLineDash([]);
  }

  function draw() {
    const strip = process.kinds.length > 3 ? 64 : 96;
    const bottom = TOP + process.kinds.length * (strip + GAP) - GAP;
    const tools = beginDrawing(canvas, bottom + AXIS + 4);
    const { pen, colour } = tools;
    pen.fillStyle = colour("sunken");
    if (process.warmup) pen.fillRect(LEFT, TOP, xOf(process.warmup) - LEFT, bottom - TOP);
    process.kinds.forEach((kind, index) => drawStrip(tools, kind, TOP + index * (strip + GAP), strip));
    drawFailures(tools, bottom);
    drawMarks(tools, bottom);
    for (const time of ticks()) {
      pen.textAlign = xOf(time) > tools.width - 40 ? "right" : "center";
      pen.fillRect(Math.round(xOf(time)), bottom, 1, 5);
      pen.fillText(momentText(time), xOf(time), bottom + 17);
    }
    pen.fillStyle = colour("text");
    if (cursor !== null) pen.fillRect(Math.round(xOf(cursor)), TOP, 1, bottom - TOP);
  }

  function reading() {
    const figures = process.kinds.map((kind) => {
      const [, total, cached] = kind.points.findLast((point) => point[0] <= cursor) ?? [0, 0, 0];
      return `${kind.memory} ${amount(kind, total)}${cached ? ` (${size(cached)} unused in pools)` : ""}`;
    });
    const mark = process.marks.findLast((each) => each.time <= cursor);
    const near = events().filter((each) => Math.abs(xOf(each.time) - xOf(cursor)) <= 3);
    return [momentText(cursor) + (mark ? `, after the mark “${mark.label}”` : ""), ...figures, ...near.map((each) => each.text)];
  }

  // Handles have no peak, and neither has an older trace.
  function overview() {
    const figures = process.kinds.flatMap((kind) => {
      const peaks = peaksOf(kind).map((peak) => `${peak.name}: ${size(peak.bytes)}`);
      return peaks.length ? peaks : `${kind.memory} ${amount(kind, highest(kind))} or more`;
    });
    return `Peaks: ${figures.join(" · ")}`;
  }

  function moveTo(time) {
    cursor = time === null ? null : Math.max(0, Math.min(time, end()));
    status.textContent = cursor === null ? overview() : reading().join(" · ");
    draw();
  }

  processes.forEach((each) => picker.add(new Option(each.label)));
  picker.closest(".controls").hidden = processes.length === 1;
  picker.addEventListener("change", () => {
    process = processes[picker.selectedIndex];
    moveTo(null);
  });
  canvas.addEventListener("pointermove", (event) => {
    moveTo(((event.offsetX - LEFT) / plotWidth()) * end());
    showTip(event, reading().join("\n"));
  });
  canvas.addEventListener("pointerleave", (event) => {
    moveTo(null);
    showTip(event, null);
  });
  canvas.addEventListener("keydown", (event) => {
    const now = cursor ?? 0;
    const times = process.marks.map((mark) => mark.time);
    const next = {
      ArrowLeft: event.shiftKey ? (times.findLast((time) => time < now) ?? 0) : now - end() / 100,
      ArrowRight: event.shiftKey ? (times.find((time) => time > now) ?? end()) : now + end() / 100,
      p: (events().find((each) => each.time > (cursor ?? -1)) ?? events()[0])?.time,
      Home: 0,
      End: end(),
      Escape: null,
    }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    moveTo(next);
  });
  redraws.push(draw);
  moveTo(null);
}

if (data.timeline.length) startTimeline(data.timeline);
