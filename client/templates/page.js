const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const HUES = [210, 28, 150, 275, 52, 185, 335, 95, 245, 8];

const root = summed("all", Object.entries(data.tree).map(([library, objects]) =>
  summed(library, Object.entries(objects).map(([object, symbols]) =>
    summed(object, symbols.map(([name, bytes, before, lto]) => ({ name, bytes, before, lto: lto * bytes })))))));
const symbols = [];
root.children.sort((a, b) => b.bytes - a.bytes).forEach((library, rank) => {
  Object.assign(library, { parent: root, hue: HUES[rank % HUES.length], label: library.name.split("/").pop() });
  for (const object of library.children) {
    Object.assign(object, { parent: library, hue: library.hue, label: object.name.replace(/\)$/, "").split(/[/(]/).pop() });
    for (const symbol of object.children) symbols.push(Object.assign(symbol, { parent: object, hue: library.hue, label: symbol.name.replace(/^\[(?:__\w+,)?(.*)\]$/, "$1") }));
  }
});

function amount(bytes) {
  const [size, unit] = bytes >= 2 ** 20 ? [bytes / 2 ** 20, "MiB"] : [bytes / 2 ** 10, "KiB"];
  return bytes < 2 ** 10 ? `${bytes} B` : `${size.toFixed(1)} ${unit}`;
}
const growth = node => node.bytes - node.before;
const signed = (bytes, show) => (bytes < 0 ? "−" : "+") + show(Math.abs(bytes));
const withCommas = bytes => bytes.toLocaleString("en");
const caption = node => amount(node.bytes) + (data.has_before && growth(node) ? ` (${signed(growth(node), amount)})` : "");

const shade = (hue, saturation, lightness) => `hsl(${hue} ${saturation}% var(--${lightness}))`;
const SCHEMES = {
  library: { key: [], colour: node => [node.hue, 55, "tile"] },
  lto: {
    key: [["through LTO", 210, 60, "tile"], ["native, or the linker's", 28, 70, "tile"]],
    colour: node => (2 * node.lto >= node.bytes ? [210, 60, "tile"] : [28, 70, "tile"]),
  },
  growth: {
    key: [["new, or grew by a tenth", 8, 80, "strong"], ["grew", 8, 60, "tile"], ["unchanged", 215, 8, "tile"], ["shrank", 200, 60, "tile"]],
    colour: node => (10 * growth(node) > node.before ? [8, 80, "strong"] : growth(node) > 0 ? [8, 60, "tile"] : growth(node) < 0 ? [200, 60, "tile"] : [215, 8, "tile"]),
  },
};

let here = root;
const bytesColumn = { title: "Bytes", isNumber: true, value: node => node.bytes, show: node => withCommas(node.bytes) };
const changeColumns = !data.has_before ? [] : [{
  title: "Change", isNumber: true, value: node => Math.abs(growth(node)),
  show: node => (growth(node) ? element("span", growth(node) > 0 ? "grew" : "shrank", signed(growth(node), withCommas)) : ""),
}];
const nameColumn = { title: "Name", value: node => node.name, show: node => (node.children ? button(node.name, () => open(node)) : node.name) };
const showParts = sortedTable(byId("parts"), [nameColumn, { title: "In", value: node => (node.parent === root ? "" : node.parent.name) }, bytesColumn, ...changeColumns], bytesColumn);
const fateColumns = ["Symbol", "Fate", "Defined in", "Why"].map((title, at) => ({ title, value: row => row[at] }));
const showFates = sortedTable(byId("fates"), fateColumns, { value: row => ["kept", "internalized", "removed"].indexOf(row[1]) });
sortedTable(byId("sections"), [nameColumn, bytesColumn, ...changeColumns], bytesColumn)(data.sections.map(([name, bytes, before]) => ({ name, bytes, before })));

const ancestry = node => (node ? [...ancestry(node.parent), node] : []);
const wanted = () => byId("search").value.trim().toLowerCase();

// What is here; in a search, the symbols beneath that match by their own name or their object's.
function visible() {
  const text = wanted();
  if (!text) return here.children;
  const matches = node => (node.lowerCase ??= node.name.toLowerCase()).includes(text);
  const isHere = symbol => here === root || here === symbol.parent || here === symbol.parent.parent;
  return symbols.filter(symbol => isHere(symbol) && (matches(symbol) || matches(symbol.parent)));
}

function open(node) {
  here = node.children ? node : node.parent;
  show();
}

function paint(nodes = visible()) {
  const scheme = SCHEMES[byId("colour").value];
  const colour = (node, isFrame) => {
    const [hue, saturation, lightness] = scheme.colour(node);
    return shade(hue, saturation, isFrame ? "frame" : lightness);
  };
  drawTreemap(byId("treemap"), nodes, { colour, caption, open, describe: node => `${node.name}\n${caption(node)}` });
  const swatch = ([text, ...shading]) => Object.assign(element("span", "", text), { style: `background: ${shade(...shading)}` });
  const found = wanted() ? `${withCommas(nodes.length)} found, of ${amount(summed("", nodes).bytes)}. ` : "";
  byId("legend").replaceChildren(...scheme.key.map(swatch), ` ${found}Click a tile to zoom in.`);
}

function show() {
  const steps = ancestry(here).flatMap(node => (node === here ? [element("b", "", `${node.name} · ${caption(node)}`)] : [button(node.name, () => open(node)), " › "]));
  byId("path").replaceChildren(...steps);
  const nodes = visible();
  paint(nodes);
  showParts(nodes);
}

function search() {
  const text = wanted();
  show();
  showFates(data.fates.filter(([name]) => !text || name.toLowerCase().includes(text)));
}

let typing;
byId("search").oninput = () => { clearTimeout(typing); typing = setTimeout(search, 120); };
byId("colour").onchange = onresize = () => paint();
search();
