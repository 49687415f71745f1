// The flame graph's controls.
function startFlame(tree) {
  const ids = ["verdict", "memory", "measure", "search", "reset", "legend", "matches", "status"];
  const [verdict, memory, measure, search, reset, legend, matches, status] = ids.map((id) => byId(`flame-${id}`));
  const view = new FlameCanvas(tree);
  const amount = (value) => (measure.value === "bytes" ? size(value) : count(value, "object"));
  let match = -1;

  const isPeak = (category) => category.verdict === "peak";
  const present = (field, test) => new Set(tree.categories.filter(test).map((category) => category[field]));

  function wanted(category) {
    const views = { leaks: category.leak, "the peak": isPeak(category), "the end": !isPeak(category) };
    const isShown = views[verdict.value] ?? category.verdict === verdict.value;
    return isShown && (memory.value === "all" || category.memory === memory.value);
  }

  // Each peak is of its own moment, so they are shown one at a time.
  function listMemories() {
    const chosen = memory.value;
    const names = verdict.value === "the peak" ? [...present("memory", isPeak)] : ["all", ...present("memory", (each) => !isPeak(each))];
    memory.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  }

  function describe(node) {
    const shares = tree.shares.filter((share) => share.value[node]);
    const objects = count(tree.objects[node], "object");
    const figures = tree.bytes[node] ? `${size(tree.bytes[node])} in ${objects}` : objects;
    return [
      tree.label(node),
      `${figures}, ${percent(tree.value[node], tree.value[0])}`,
      shares.map((share) => `${share.verdict} ${amount(share.value[node])}`).join(", "),
    ];
  }

  function select(node) {
    view.selected = node;
    status.textContent = tree.value[0] ? describe(node).join(" · ") : `No ${measure.value} in this selection.`;
  }

  function zoom(node) {
    select(node);
    reset.disabled = node === 0;
    view.layOut(node);
    view.reveal(node, 12);
  }

  function find() {
    tree.search(search.value.trim());
    match = -1;
    const { found, within } = tree.matches;
    const summary = `${count(found.length, "frame")} with ${amount(within[0])}, ${percent(within[0], tree.value[0])}`;
    matches.textContent = !search.value.trim() ? "" : found.length ? `Found ${summary}` : "No match in what is shown";
  }

  function refresh() {
    tree.select(wanted, measure.value);
    const badge = (share) =>
      Object.assign(document.createElement("span"), {
        className: `badge ${share.verdict}`,
        textContent: `${share.verdict} ${amount(share.value[0])}`,
      });
    legend.replaceChildren(...tree.shares.map(badge));
    showLines(tree.categories.filter(wanted), measure.value, tree.value[0]);
    find();
    zoom(tree.value[view.zoomed] ? view.zoomed : 0);
  }

  // Handles may take no bytes, and would leave the graph empty.
  function chooseMeasure() {
    if (!tree.sum(wanted, "bytes")[0]) measure.value = "objects";
    refresh();
  }

  function neighbour(key) {
    const node = view.selected;
    const siblings = node ? tree.children(tree.parent[node]) : [0];
    const row = view.rows[tree.depth[node]].map((frame) => frame.node);
    const beside = (step) => siblings[siblings.indexOf(node) + step] ?? row[row.indexOf(node) + step] ?? node;
    const below = tree.depth[node] < tree.depth[view.zoomed] ? view.rows[tree.depth[node] + 1][0].node : tree.children(node)[0];
    return { ArrowUp: tree.parent[node], ArrowDown: below ?? node, ArrowLeft: beside(-1), ArrowRight: beside(1) }[key];
  }

  view.window.addEventListener("keydown", (event) => {
    const next = neighbour(event.key);
    if (event.key === "Enter") zoom(view.selected);
    else if (event.key === "Escape") zoom(0);
    else if (next === undefined) return;
    else if (!view.isLaidOut(next)) zoom(next);
    else {
      select(next);
      view.reveal(next, 1);
    }
    event.preventDefault();
  });
  view.canvas.addEventListener("click", (event) => {
    const node = view.nodeAt(event);
    if (node !== undefined) zoom(node);
  });
  view.canvas.addEventListener("pointermove", (event) => {
    const node = view.nodeAt(event);
    showTip(event, node === undefined ? null : describe(node).join("\n"));
  });
  view.canvas.addEventListener("pointerleave", (event) => showTip(event, null));
  search.addEventListener("input", () => {
    find();
    view.draw();
  });
  search.addEventListener("keydown", (event) => {
    const { found } = tree.matches;
    if (event.key !== "Enter" || !found.length) return;
    match = (event.shiftKey ? Math.max(match, 0) - 1 + found.length : match + 1) % found.length;
    zoom(found[match]);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.focus();
  });
  reset.addEventListener("click", () => zoom(0));
  measure.addEventListener("change", refresh);
  verdict.addEventListener("change", listMemories);
  for (const picker of [verdict, memory]) picker.addEventListener("change", chooseMeasure);

  const leaks = tree.categories.some((category) => category.leak) ? ["leaks"] : [];
  const peak = tree.categories.some(isPeak) ? ["the peak"] : [];
  [...leaks, ...peak, "the end", ...present("verdict", (each) => !isPeak(each))].forEach((name) => verdict.add(new Option(name)));
  listMemories();
  redraws.push(() => view.layOut(view.zoomed));
  chooseMeasure();
}

if (data.flame) startFlame(new Tree(data.flame));
