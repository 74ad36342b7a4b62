// Shows one tensor: as numbers when it is small, and otherwise as a heat map.

const MOST_NUMBERS = { rows: 6, columns: 5 };
const HEAT_MAP_REMS = { width: 13, height: 5.4, cell: 1.1, thinnest: 0.9 };

/** Blue below zero and red above it. The square root keeps small values visible beside a large one. */
function colourOf(tensor, value, strength) {
  if (!Number.isFinite(value)) return [255, 0, 255];
  const share = strength * Math.sqrt(Math.abs(value) / (Math.max(-tensor.least, tensor.most) || 1));
  return (value < 0 ? [23, 92, 190] : [200, 45, 30]).map((channel) => 246 + (channel - 246) * share);
}

function indicesOf(position, shape) {
  const indices = [];
  for (const size of shape.toReversed()) {
    indices.unshift(position % size);
    position = Math.floor(position / size);
  }
  return indices;
}

/** The positions in a tensor of `shape` that sum_to_size folds into position `cell`, in the order of the sum. */
function fiberOf(shape, summed, cell) {
  const kept = indicesOf(
    cell,
    shape.map((size, axis) => (summed.includes(axis) ? 1 : size)),
  );
  return shape.reduce(
    (positions, size, axis) => {
      const choices = summed.includes(axis) ? Array.from({ length: size }, (_, i) => i) : [kept[axis]];
      return positions.flatMap((position) => choices.map((choice) => position * size + choice));
    },
    [0],
  );
}

const describeElement = (tensor, position) =>
  `${bracketed(indicesOf(position, tensor.shape))} = ${formatExactly(tensor, elementsOf(tensor)[position])}`;

// Each kind of view returns {element, light(positions)}, and calls `point` with the position under the pointer.

function numberView(tensor, point) {
  const columns = tensor.shape.at(-1) ?? 1;
  const cells = Array.from(elementsOf(tensor), (value, position) => {
    const style = `background: rgb(${colourOf(tensor, value, 0.3)})`;
    const cell = html("td", { style, title: describeElement(tensor, position) }, formatNumber(value));
    for (const event of ["pointerenter", "click"]) cell.addEventListener(event, () => point(position));
    return cell;
  });
  const element = html("table", {});
  for (let first = 0; first < cells.length; first += columns) {
    const newPlane = first > 0 && first % product(tensor.shape.slice(-2)) === 0;
    element.append(html("tr", { class: newPlane ? "plane" : "" }, cells.slice(first, first + columns)));
  }
  const light = (positions) => cells.forEach((cell, i) => cell.classList.toggle("lit", positions.includes(i)));
  return { element, light };
}

/** Tiles the planes of the last two axes, a pixel apart. A plane too long to draw is wrapped. */
function tilingOf(shape, count) {
  let columns = shape.at(-1) ?? 1;
  let rows = Math.min(shape.at(-2) ?? 1, Math.ceil(count / columns));
  if (Math.max(rows, columns) > 4096) [rows, columns] = Array(2).fill(Math.ceil(Math.sqrt(count)));
  const planes = Math.ceil(count / (rows * columns));
  const across = Math.min(planes, Math.ceil(Math.sqrt((2 * planes * (rows + 1)) / (columns + 1))));
  return {
    width: across * (columns + 1) - 1,
    height: Math.ceil(planes / across) * (rows + 1) - 1,
    pixelOf(position) {
      const [plane, row, column] = indicesOf(position, [planes, rows, columns]);
      return [(plane % across) * (columns + 1) + column, Math.floor(plane / across) * (rows + 1) + row];
    },
    /** `count` or more where there is no element. */
    positionAt(x, y) {
      const plane = Math.floor(y / (rows + 1)) * across + Math.floor(x / (columns + 1));
      const [row, column] = [y % (rows + 1), x % (columns + 1)];
      return row === rows || column === columns ? count : (plane * rows + row) * columns + column;
    },
  };
}

function heatMapView(tensor, point) {
  const elements = elementsOf(tensor);
  const tiling = tilingOf(tensor.shape, elements.length);
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const { width, height, cell, thinnest } = HEAT_MAP_REMS;
  // The cells of a matrix may be oblong, but pictures keep their proportions.
  let cells = [Math.min(cell, width / tiling.width), Math.min(cell, height / tiling.height)];
  if (tensor.shape.length > 2) cells = Array(2).fill(1.5 * Math.min(...cells));
  const size = [tiling.width, tiling.height].map((count, i) => Math.round(rem * Math.max(thinnest, count * cells[i])));
  const [across, down] = size.map((length) => Math.round(length * devicePixelRatio));
  const canvas = html("canvas", { width: across, height: down, style: `width: ${size[0]}px; height: ${size[1]}px` });
  const positionAt = (x, y) => tiling.positionAt(Math.floor(x * tiling.width), Math.floor(y * tiling.height));

  const image = new ImageData(across, down);
  for (let pixel = 0; pixel < across * down; ++pixel) {
    const position = positionAt((pixel % across) / across, Math.floor(pixel / across) / down);
    if (position < elements.length) image.data.set([...colourOf(tensor, elements[position], 1), 255], 4 * pixel);
  }
  const context = canvas.getContext("2d");
  const light = (positions) => {
    context.putImageData(image, 0, 0);
    const [w, h] = [across / tiling.width, down / tiling.height];
    const shown = positions.filter((position) => position < elements.length);
    const paint = (position, colour, border) => {
      const [x, y] = tiling.pixelOf(position);
      context.fillStyle = colour;
      context.fillRect(x * w - border, y * h - border, w + 2 * border, h + 2 * border);
    };
    for (const position of shown) paint(position, "#1b2330", 2.5 * devicePixelRatio);
    for (const position of shown) paint(position, `rgb(${colourOf(tensor, elements[position], 1)})`, 0.5);
  };
  light([]);

  const cut = elements.length < product(tensor.shape) ? `\nthe first ${elements.length} elements` : "";
  const damage = tensor.notFinite > 0 ? `\n${tensor.notFinite} not finite` : "";
  const range = `${formatNumber(tensor.least, 3)} to ${formatNumber(tensor.most, 3)}`;
  const readout = html("div", { class: "readout" }, range, damage, cut);
  canvas.addEventListener("pointerleave", () => (readout.firstChild.data = range));
  for (const type of ["pointermove", "click"]) {
    canvas.addEventListener(type, (event) => {
      const position = positionAt(event.offsetX / size[0], event.offsetY / size[1]);
      if (!(position >= 0 && position < elements.length)) return;
      readout.firstChild.data = describeElement(tensor, position);
      point(position);
    });
  }
  const style = `min-width: ${0.48 * Math.max(range.length, cut.length)}rem`;
  return { element: html("div", { style }, canvas, readout), light };
}

function isSmall({ shape }) {
  const [rows, columns] = [product(shape.slice(0, -1)), shape.at(-1) ?? 1];
  return rows * columns === 0 || (rows <= MOST_NUMBERS.rows && columns <= MOST_NUMBERS.columns);
}

/** Returns {element, light(positions)}. */
function tensorView(name, tensor, point = () => {}) {
  const { element, light } = (isSmall(tensor) ? numberView : heatMapView)(tensor, point);
  const dtype = tensor.dtype === "float32" ? "" : ` ${tensor.dtype}`;
  const shape = tensor.shape.length > 0 ? ` ${bracketed(tensor.shape)}` : "";
  return { element: html("figure", {}, html("figcaption", {}, html("b", {}, name), shape, dtype), element), light };
}
