// Draws the rows of the tree that are scrolled into view, and only the frames that are wide enough to see.
class FlameCanvas {
  static ROW = 20;
  static MOST_ROWS = 32;

  constructor(tree) {
    this.tree = tree;
    [this.window, this.spacer, this.canvas] = ["window", "height", "canvas"].map((id) => byId(`flame-${id}`));
    this.selected = 0;
    this.window.addEventListener("scroll", () => this.draw());
  }

  // Each row gets its frames, with their places as parts of the width.
  layOut(zoomed) {
    const { tree } = this;
    this.zoomed = zoomed;
    this.rows = [];
    for (let node = zoomed; node; node = tree.parent[node]) this.rows[tree.depth[node]] = [{ node, x: 0, width: 1 }];
    this.rows[0] = [{ node: 0, x: 0, width: 1 }];
    const narrowest = 0.5 / Math.max(this.canvas.clientWidth, 1);
    for (let row = this.rows.at(-1); row.length; ) {
      const next = [];
      for (let { node: parent, x } of row) {
        for (const node of tree.children(parent)) {
          const width = tree.value[node] / tree.value[zoomed];
          if (width < narrowest) break;
          next.push({ node, x, width });
          x += width;
        }
      }
      if (next.length) this.rows.push(next);
      row = next;
    }
    this.height = Math.min(Math.max(this.rows.length, 4), FlameCanvas.MOST_ROWS) * FlameCanvas.ROW;
    this.spacer.style.height = `${Math.max(this.rows.length * FlameCanvas.ROW, this.height)}px`;
    this.draw();
  }

  isLaidOut(node) {
    return this.rows[this.tree.depth[node]]?.some((frame) => frame.node === node) ?? false;
  }

  // Scrolls a node's row into view, with room for so many rows beneath it.
  reveal(node, beneath) {
    const top = this.tree.depth[node] * FlameCanvas.ROW;
    const least = top + (beneath + 1) * FlameCanvas.ROW - this.height;
    this.window.scrollTop = Math.min(Math.max(this.window.scrollTop, least), top);
    this.draw();
  }

  nodeAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const row = this.rows[Math.floor((event.clientY - box.top + this.window.scrollTop) / FlameCanvas.ROW)];
    const x = (event.clientX - box.left) / box.width;
    return row?.find((frame) => frame.x <= x && x < frame.x + frame.width)?.node;
  }

  draw() {
    const tools = beginDrawing(this.canvas, this.height);
    const { scrollTop } = this.window;
    const first = Math.max(Math.floor(scrollTop / FlameCanvas.ROW), 0);
    this.rows.slice(first, first + FlameCanvas.MOST_ROWS + 1).forEach((row, index) => {
      for (const frame of row) this.drawFrame(tools, frame, (first + index) * FlameCanvas.ROW - scrollTop);
    });
  }

  // A frame has the colour of its largest verdict. A line above it shows any leaks that this hides,
  // and one under it the matches that lie beneath.
  drawFrame({ pen, colour, letter, width: whole }, { node, x: start, width: part }, y) {
    const { tree } = this;
    const [x, height] = [start * whole, FlameCanvas.ROW - 1];
    const width = part * whole - (part * whole > 3 ? 1 : 0);
    const { isMatch, within } = tree.matches;
    pen.globalAlpha = tree.depth[node] < tree.depth[this.zoomed] ? 0.55 : 1;
    const largest = tree.shares.reduce((best, share) => (share.value[node] > best.value[node] ? share : best), tree.shares[0]);
    pen.fillStyle = colour(isMatch[node] ? "match" : (largest?.verdict ?? "sunken"));
    pen.fillRect(x, y, width, height);
    pen.globalAlpha = 1;
    const line = (name, value, top) => {
      pen.fillStyle = colour(name);
      if (value) pen.fillRect(x, top, Math.max((width * value) / tree.value[node], Math.min(width, 2)), 2);
    };
    if (!largest?.leak) line("failed", tree.leaked(node), y);
    if (!isMatch[node]) line("managed", within[node], y + height - 2);
    pen.fillStyle = pen.strokeStyle = colour("text");
    if (width > 30) pen.fillText(fit(tree.label(node), Math.floor((width - 8) / letter)), x + 4, y + height / 2);
    if (node && node === this.selected) pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 1), height - 1);
  }
}
