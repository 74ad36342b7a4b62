// Lays the graph out in rows, with every edge pointing down. Each stretch of the tape that a sweep appended, or did
// not, gets rows of its own.

const BOX_HEIGHT = 42;
const ROW_GAP = 28;
const COLUMN_GAP = 16;
const MARGIN = 26;
// An edge that would pass more rows than this starts at a repeat of its source, so that a long tape stays narrow.
const REACH = { withinStretch: 14, otherwise: 3 };

// A record stands at most this far above the lowest before it, so that stepping does not jump about.
const LOOK_BACK = 3;
const SMOOTHING = 8; // Rows above and below

const sourcesOf = (record) => [
  ...new Set(record.inputs.map((input) => input?.node).filter((n) => n?.kind === "record")),
];

/** Gives each node a `row`, and each record a `depth`, its longest chain of records. Returns the number of rows. */
function assignRows() {
  const readers = Map.groupBy(records.flatMap(sourcesOf), (source) => source);
  let [top, bottom, stretch] = [1, 0, 0];
  for (const record of records) {
    if (record.index > 0 && record.inRule !== records[record.index - 1].inRule)
      [top, stretch] = [bottom + 2, stretch + 1];
    const sources = sourcesOf(record);
    record.stretch = stretch;
    record.isTree = sources.every((s) => s.stretch !== stretch || (s.isTree && readers.get(s).length === 1));
    record.depth = largest(sources.map((source) => source.depth)) + 1;
    record.row = largest(
      sources.map((source) => source.row + 1),
      Math.max(top, bottom - LOOK_BACK),
    );
    bottom = Math.max(bottom, record.row);
  }
  // Leaves, and trees of records that share no source with others, sink to just above their first reader.
  const lowest = new Map();
  for (const record of records.toReversed()) {
    if (record.isTree) record.row = lowest.get(record) ?? record.row;
    for (const { node } of record.inputs.filter(Boolean)) {
      if (node.kind === "record" && node.stretch !== record.stretch) continue;
      lowest.set(node, Math.min(lowest.get(node) ?? Infinity, record.row - 1));
    }
  }
  for (const leaf of leaves) leaf.row = lowest.get(leaf);
  return bottom + 1;
}

/** Moves the items of a row as near to their wishes as they can get without overlapping, by least squares. */
function settle(row, side) {
  for (const item of row) {
    const links = item[side];
    item.pull = links.reduce((sum, link) => sum + link.weight, 0.001);
    item.wish = links.reduce((sum, link) => sum + link.weight * (link.item.x + link.lean), 0.001 * item.x) / item.pull;
  }
  row.sort((a, b) => a.wish - b.wish);
  const blocks = []; // Runs of items that touch
  let packed = 0;
  for (const item of row) {
    item.packed = packed + item.width / 2;
    packed += item.width + COLUMN_GAP;
    let block = { items: [item], pull: item.pull, shift: item.wish - item.packed };
    while (blocks.length > 0 && blocks.at(-1).shift > block.shift) {
      const left = blocks.pop();
      const pull = left.pull + block.pull;
      const shift = (left.shift * left.pull + block.shift * block.pull) / pull;
      block = { items: left.items.concat(block.items), pull, shift };
    }
    blocks.push(block);
  }
  for (const { items, shift } of blocks) for (const item of items) item.x = item.packed + shift;
}

/** A pattern that repeats can lean a little each time. This stands a long graph upright, by a moving average. */
function straighten(rows) {
  const centres = rows.map((_, i) => {
    const reach = Math.min(SMOOTHING, i + 1, rows.length - i);
    const items = rows.slice(Math.max(0, i - reach), i + reach + 1).flat();
    return items.reduce((sum, item) => sum + item.x, 0) / items.length;
  });
  rows.forEach((row, i) => row.forEach((item) => (item.x -= centres[i])));
}

/**
 * Returns the boxes {node, x, y, width, repeatFor}, the edges {record, input, path: items from source to record}, the
 * size of the picture, and the height of each row.
 */
function layOut(widthOf) {
  const rows = Array.from({ length: assignRows() }, () => []);
  const add = (row, fields) => {
    rows[row].push({ row, x: 0, width: 0, above: [], below: [], ...fields });
    return rows[row].at(-1);
  };
  for (const node of [...leaves, ...records]) {
    node.box = add(node.row, { node, width: widthOf(node) });
    node.trunk = [node.box]; // Its edges run down together, through one point in each row that they pass.
  }
  const edges = [];
  for (const record of records) {
    const inputs = record.inputs.filter(Boolean);
    const deepest = largest(inputs.map(({ node }) => node.depth ?? 0));
    const repeats = new Map();
    inputs.forEach((input, i) => {
      const { node } = input;
      const span = record.row - node.row;
      const near = span <= (node.stretch === record.stretch ? REACH.withinStretch : REACH.otherwise);
      if (!near && !repeats.has(node)) {
        repeats.set(node, [add(record.row - 1, { node, width: widthOf(node), repeatFor: record })]);
      }
      while (near && node.trunk.length < span) node.trunk.push(add(node.row + node.trunk.length, {}));
      const path = [...(near ? node.trunk.slice(0, span) : repeats.get(node)), record.box];
      // The longest chain runs straight, and the other inputs stand beside it in their order.
      const weight = near && node.depth === deepest ? 1000 : 1;
      const lean = i - (inputs.length - 1) / 2;
      for (let j = 1; j < path.length; ++j) {
        path[j - 1].below.push({ item: path[j], weight, lean });
        path[j].above.push({ item: path[j - 1], weight, lean: -lean });
      }
      edges.push({ record, input, path });
    });
  }
  for (const side of ["below", "above", "below", "above", "below"]) {
    for (const row of side === "below" ? rows.toReversed() : rows) settle(row, side);
  }
  if (rows.length > 3 * SMOOTHING) straighten(rows);

  const items = rows.flat();
  const left = -largest(items.map((item) => item.width / 2 - item.x));
  let y = MARGIN;
  for (const row of rows) {
    const height = row.some((item) => item.node) ? BOX_HEIGHT : 0;
    for (const item of row) Object.assign(item, { x: item.x - left + MARGIN, y: y + height / 2, height });
    y += height + ROW_GAP;
  }
  const width = largest(items.map((item) => item.x + item.width / 2)) + MARGIN;
  return { boxes: items.filter((item) => item.node), edges, width, height: y - ROW_GAP + MARGIN };
}
