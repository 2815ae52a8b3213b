// Smaller parts are drawn together as one.
const LEAST_AREA = 500;

// Lays out nodes, the largest first, in rows along the shorter side, so that tiles are near square.
function squarify(nodes, { x, y, width, height }) {
  const total = nodes.reduce((sum, node) => sum + node.bytes, 0), scale = width * height / total;
  const parts = nodes.filter(node => node.bytes > 0).sort((a, b) => b.bytes - a.bytes);
  const firstSmall = parts.findIndex(node => node.bytes * scale < LEAST_AREA);
  if (firstSmall >= 0 && firstSmall < parts.length - 1) {
    const small = parts.splice(firstSmall);
    parts.push({ ...summed(`${small.length.toLocaleString("en")} more`, small), parent: small[0].parent, hue: small[0].hue, children: null });
  }
  const tiles = [];
  for (let start = 0, end; start < parts.length; start = end) {
    const side = Math.min(width, height);
    const worst = (sum, last) => {
      const thickness = sum * scale / side, shape = node => node.bytes * scale / thickness ** 2;
      return Math.max(shape(parts[start]), 1 / shape(last));
    };
    let sum = parts[start].bytes;
    for (end = start + 1; end < parts.length && worst(sum + parts[end].bytes, parts[end]) <= worst(sum, parts[end - 1]); end++) sum += parts[end].bytes;
    const thickness = sum * scale / side, isColumn = width >= height;
    let along = 0;
    for (const node of parts.slice(start, end)) {
      const length = side * node.bytes / sum;
      tiles.push(isColumn ? { node, x, y: y + along, width: thickness, height: length } : { node, x: x + along, y, width: length, height: thickness });
      along += length;
    }
    if (isColumn) { x += thickness; width -= thickness; } else { y += thickness; height -= thickness; }
  }
  return tiles;
}

function summed(name, children) {
  const node = { name, children, bytes: 0, before: 0, lto: 0 };
  for (const child of children) { node.bytes += child.bytes; node.before += child.before; node.lto += child.lto; }
  return node;
}

// Generous, so that what is reckoned to fit does.
const LETTER_WIDTH = 7.4, LINE_HEIGHT = 16;

function frameLabel(node, width, caption) {
  const label = node.label ?? node.name, whole = `${label} · ${caption(node)}`;
  return whole.length * (LETTER_WIDTH + 0.6) < width ? whole : label;
}

// A name wraps, and loses its middle only if it must. A size is there whole or not at all.
function tileLabel(node, width, height, caption) {
  const columns = Math.floor((width - 8) / LETTER_WIDTH), lines = Math.floor((height - 2) / LINE_HEIGHT);
  if (columns < 6 || lines < 1) return [];
  const sizes = [caption(node), caption(node).split(" (")[0]].filter(size => lines > 1 && size.length <= columns).slice(0, 1);
  const name = node.label ?? node.name, room = columns * Math.min(4, lines - sizes.length), half = Math.max(2, (room - 3) >> 1);
  return [name.length <= room ? name : `${name.slice(0, half)}…${name.slice(-half)}`, ...sizes];
}

// A tile with room for it is a frame around its own parts.
function drawTreemap(place, nodes, { colour, caption, describe, open }) {
  const drawn = [];
  const draw = (nodes, area, depth) => {
    for (const { node, x, y, width, height } of squarify(nodes, area)) {
      const isFrame = depth === 0 && node.children && width > 110 && height > 70 && !(node.children.length === 1 && node.children[0].children?.length === 1);
      const tile = element("div", isFrame ? "tile frame" : "tile");
      Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`, background: colour(node, isFrame) });
      tile.append(...(isFrame ? [frameLabel(node, width, caption)] : tileLabel(node, width, height, caption)).map(text => element("div", "", text)));
      Object.assign(tile, { title: describe(node), onclick: () => open(node) });
      drawn.push(tile);
      if (!isFrame) continue;
      const inner = node.children.length === 1 && node.children[0].name === node.name ? node.children[0].children : node.children;
      draw(inner ?? node.children, { x: x + 3, y: y + 19, width: width - 6, height: height - 22 }, depth + 1);
    }
  };
  draw(nodes, { x: 0, y: 0, width: place.clientWidth, height: place.clientHeight }, 0);
  place.replaceChildren(...drawn);
}
