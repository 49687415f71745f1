// The flame graph's call tree, in typed arrays. Node 0 is the root, and parents come first, so one
// pass in either direction sums or searches it. `flame.rs` describes the input.
class Tree {
  constructor({ names, categories, nodes, samples }) {
    Object.assign(this, { names, categories, samples, length: nodes.length / 2 + 1 });
    for (const list of ["parent", "name", "depth", "firstChild", "nextSibling"]) this[list] = new Int32Array(this.length);
    for (let node = 1; node < this.length; node++) {
      const parent = (this.parent[node] = node - nodes[2 * node - 2]);
      this.name[node] = nodes[2 * node - 1];
      this.depth[node] = this.depth[parent] + 1;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  label(node) {
    return node ? this.names[this.name[node]] : "all";
  }

  // One figure of the samples in the wanted categories, summed up the tree.
  sum(wanted, measure) {
    const sums = new Float64Array(this.length);
    const [isWanted, offset] = [this.categories.map(wanted), measure === "bytes" ? 2 : 3];
    for (let at = 0, node = 0; at < this.samples.length; at += 4) {
      node += this.samples[at];
      if (isWanted[this.samples[at + 1]]) sums[node] += this.samples[at + offset];
    }
    for (let node = this.length - 1; node > 0; node--) sums[this.parent[node]] += sums[node];
    return sums;
  }

  select(wanted, measure) {
    this.bytes = this.sum(wanted, "bytes");
    this.objects = this.sum(wanted, "objects");
    this.value = this[measure];
    const verdicts = new Set(this.categories.filter(wanted).map((category) => category.verdict));
    this.shares = [...verdicts].map((verdict) => ({
      verdict,
      leak: this.categories.some((category) => category.verdict === verdict && category.leak),
      value: this.sum((category) => wanted(category) && category.verdict === verdict, measure),
    }));
    this.sorted = new Map();
  }

  leaked(node) {
    return this.shares.reduce((sum, share) => sum + (share.leak ? share.value[node] : 0), 0);
  }

  // Those that have something, the widest first.
  children(node) {
    if (!this.sorted.has(node)) {
      const children = [];
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) {
        if (this.value[child] > 0) children.push(child);
      }
      this.sorted.set(node, children.sort((a, b) => this.value[b] - this.value[a] || a - b));
    }
    return this.sorted.get(node);
  }

  // `found` has the outermost matches, so no byte counts twice, and `within` what they hold beneath each node.
  search(text) {
    const [found, within, isMatch] = [[], new Float64Array(this.length), new Uint8Array(this.length)];
    if (text) {
      this.lowerNames ??= this.names.map((name) => name.toLowerCase());
      const lower = text.toLowerCase();
      const hits = this.lowerNames.map((name) => name.includes(lower));
      const covered = new Uint8Array(this.length);
      for (let node = 1; node < this.length; node++) {
        isMatch[node] = hits[this.name[node]];
        covered[node] = covered[this.parent[node]] | isMatch[node];
        if (isMatch[node] && !covered[this.parent[node]] && this.value[node] > 0) found.push(node);
      }
      for (let node = this.length - 1; node > 0; node--) {
        if (isMatch[node]) within[node] = this.value[node];
        within[this.parent[node]] += within[node];
      }
    }
    this.matches = { found: found.sort((a, b) => this.value[b] - this.value[a]), within, isMatch };
  }
}
