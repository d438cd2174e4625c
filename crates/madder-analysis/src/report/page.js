"use strict";
// Names and source reach the page only as text nodes, so nothing in them is ever markup.

const ROW = 19;
const BLOCK = 30;
const AXIS = 64;
const KINDS = ["valu", "dual", "transcendental", "matrix", "salu", "smem", "vmem", "lds", "branches", "waits", "other"];
const FIGURES = [
  ["VGPRs", "vgprs"], ["Live VGPRs", "live_vgprs"], ["SGPRs", "sgprs"], ["Spilled VGPRs", "vgpr_spills"],
  ["Spilled SGPRs", "sgpr_spills"], ["LDS bytes", "lds_bytes"], ["Scratch bytes", "scratch_bytes"],
  ["Instructions", "instructions"], ["Code bytes", "code_bytes"], ["Cycles (estimate)", "estimated_cycles"],
];

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const texts = report.files.map((file) => file.text?.split(/\r?\n/) ?? []);

// What is shown: a kernel, and in it an instruction and a source line.
let kernel, chosen, file, line;
// For each file of the kernel, what each of its lines has become.
let uses;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const span = (className, text) => element("span", className, String(text));
const plural = (count, unit) => `${count} ${unit}${count === 1 ? "" : "s"}`;
const pathOf = (index) => report.files[kernel.first_file + index].path;
const textOf = (index) => texts[kernel.first_file + index] ?? [];
const placeName = (index, number) => `${pathOf(index).split(/[\\/]/).pop()}:${number}`;

function gauge(className, value, most) {
  const node = span(`gauge ${className}`, "");
  node.style.setProperty("--part", `${(100 * value) / Math.max(most, 1)}%`);
  return node;
}

function row(cells, onClick, isChosen) {
  const node = element("div", "row", ...cells);
  node.classList.toggle("chosen", Boolean(isChosen));
  if (onClick) {
    node.classList.add("linked");
    node.addEventListener("click", onClick);
  }
  return node;
}

/** A scrolling list that makes only the rows in view. */
class List {
  constructor(id, pitch, count, makeRow, decorate = () => []) {
    Object.assign(this, { pane: byId(id), sheet: element("div", ""), pitch, count, makeRow, decorate });
    this.pane.append(this.sheet);
    this.pane.addEventListener("scroll", () => this.draw());
  }

  draw() {
    const { pane, sheet, pitch } = this;
    sheet.style.height = `${this.count() * pitch}px`;
    const first = Math.max(0, Math.floor(pane.scrollTop / pitch) - 4);
    const end = Math.min(this.count(), first + Math.ceil(pane.clientHeight / pitch) + 8);
    const rows = [];
    for (let index = first; index < end; index++) {
      rows.push(this.makeRow(index));
      rows.at(-1).style.top = `${index * pitch}px`;
    }
    sheet.replaceChildren(...this.decorate(first, end), ...rows);
  }

  reveal(index) {
    const top = index * this.pitch;
    this.sheet.style.height = `${this.count() * this.pitch}px`;
    if (top < this.pane.scrollTop || top + this.pitch > this.pane.scrollTop + this.pane.clientHeight) {
      this.pane.scrollTop = top - this.pane.clientHeight / 3;
    }
    this.draw();
  }
}

function blockAt(instruction) {
  let [low, high] = [0, kernel.blocks.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = kernel.blocks[middle].lines.start <= instruction ? [middle, high] : [low, middle];
  }
  return low;
}

function sourceRow(index) {
  if (!uses.size) return row([span("faint", "No source lines: compile with -g.")]);
  const use = uses.get(file)?.get(index + 1);
  const cells = [
    span("wide faint", index + 1),
    span("number faint", use?.instructions.length ?? ""),
    span("number vector", use?.vgprs ?? ""),
    gauge("vector", use?.vgprs ?? 0, kernel.stats.live_vgprs),
    span(use ? "" : "faint", (textOf(file)[index] ?? "").slice(0, 1000)),
  ];
  return row(cells, use && (() => chooseLine(file, index + 1)), line === index + 1);
}

function instructionRow(index) {
  const [, mnemonic, operands] = kernel.text[index].match(/^(\S*)(.*)$/s);
  const cells = [
    span("wide faint", kernel.address[index].toString(16)),
    span("wide faint", kernel.line[index] || ""),
    span("number vector", kernel.vgprs[index]),
    span("number scalar", kernel.sgprs[index]),
    element("span", "", span(kernel.kind[index], mnemonic), operands),
  ];
  const isChosen = index === chosen || (line && kernel.line[index] === line && kernel.file[index] === file);
  const node = row(cells, () => choose(index), isChosen);
  node.classList.toggle("starts", kernel.blocks[blockAt(index)].lines.start === index);
  return node;
}

function blockRow(index) {
  const { start, end } = kernel.blocks[index].lines;
  const name = kernel.functions.find(([first]) => first === index)?.[1] ?? `.L${kernel.address[start].toString(16)}`;
  const text = `${plural(end - start, "instruction")}${kernel.line[start] ? `, line ${kernel.line[start]}` : ""}`;
  return row([span("", name), span("faint", text)], () => choose(start), blockAt(chosen) === index);
}

/** The edges that pass the blocks in view. A longer one goes farther out, so that nested ones do not cross. */
function edges(first, end) {
  const svg = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const y = (block) => (Math.min(Math.max(block, first - 1), end) - first) * BLOCK + ROW / 2;
  const paths = { "--faint": new Set(), "--scalar": new Set(), "--vector": new Set() };
  kernel.blocks.forEach(({ taken, next }, from) => {
    if (next !== null && from >= first && from < end) paths["--faint"].add(`M235 ${y(from) + 9}v11l-3-4m3 4l3-4`);
    if (taken === null || Math.max(from, taken) < first || Math.min(from, taken) >= end) return;
    const [side, x, colour] = taken > from ? [-1, 70, "--scalar"] : [1, 400, "--vector"];
    const reach = side * Math.min(66, 10 + 8 * Math.log2(1 + Math.abs(taken - from)));
    paths[colour].add(`M${x} ${y(from) + 4}h${reach}V${y(taken) - 4}H${x}l${5 * side}-3m${-5 * side} 3l${5 * side} 3`);
  });
  const sheet = svg("svg", { width: 470, height: (end - first) * BLOCK, style: `top:${first * BLOCK}px` });
  for (const [colour, parts] of Object.entries(paths)) {
    sheet.append(svg("path", { d: [...parts].join(""), style: `stroke:var(${colour})` }));
  }
  return [sheet];
}

const lineCount = () => Math.min(1e6, Math.max(1, textOf(file).length, uses.get(file)?.last ?? 0));
const source = new List("source", ROW, lineCount, sourceRow);
const isa = new List("isa", ROW, () => kernel.text.length, instructionRow);
const graph = new List("graph", BLOCK, () => kernel.blocks.length, blockRow, edges);

function colourOf(name) {
  const probe = document.body.appendChild(span("", ""));
  probe.style.color = `var(${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function drawChart() {
  const canvas = byId("chart");
  const [width, height, count] = [canvas.clientWidth - 2 * AXIS, canvas.clientHeight, kernel.text.length];
  Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(AXIS, 0);
  const { vgprs, live_vgprs, live_sgprs } = kernel.stats;
  const top = 1.08 * Math.max(vgprs, live_vgprs, live_sgprs, kernel.steps[0][1]);
  const y = (registers) => height - 1 - ((height - 8) * registers) / top;

  // Each column of pixels shows the most among its instructions, so no peak is lost.
  const outline = (values) => {
    pen.beginPath();
    pen.moveTo(0, height);
    for (let x = 0; x < width; x++) {
      const [from, to] = [x, x + 1].map((at) => Math.floor((at * count) / width));
      pen.lineTo(x, y(values.slice(from, Math.max(to, from + 1)).reduce((a, b) => Math.max(a, b), 0)));
    }
    pen.lineTo(width, height);
  };
  pen.fillStyle = colourOf("--chosen");
  const marked = new Set(uses.get(file)?.get(line)?.instructions.map((index) => Math.floor((index * width) / count)));
  marked.forEach((x) => pen.fillRect(x, 0, Math.ceil(width / count), height));
  pen.strokeStyle = pen.fillStyle = colourOf("--vector");
  outline(kernel.vgprs);
  pen.stroke();
  pen.globalAlpha = 0.2;
  pen.fill();
  pen.globalAlpha = 1;
  pen.strokeStyle = colourOf("--scalar");
  outline(kernel.sgprs);
  pen.stroke();

  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: colourOf("--faint") });
  let labelled = Infinity;
  for (const [waves, most] of kernel.steps.filter((step) => step[1] < top)) {
    pen.globalAlpha = 0.35;
    pen.fillRect(0, Math.round(y(most)), width, 1);
    pen.globalAlpha = 1;
    if (labelled - y(most) < 11) continue;
    labelled = y(most);
    pen.textAlign = "right";
    pen.fillText(`${most} VGPRs`, -4, labelled);
    pen.textAlign = "left";
    pen.fillText(plural(waves, "wave"), width + 6, labelled);
  }
  pen.fillStyle = colourOf("--ink");
  pen.fillRect(((chosen + 0.5) * width) / count, 0, 1, height);
}

function instructionUnder(event) {
  const part = (event.offsetX - AXIS) / (byId("chart").clientWidth - 2 * AXIS);
  return Math.max(0, Math.min(kernel.text.length - 1, Math.floor(part * kernel.text.length)));
}

function describe(index) {
  const place = kernel.line[index] ? `, ${placeName(kernel.file[index], kernel.line[index])}` : "";
  const live = `${plural(kernel.vgprs[index] ?? 0, "VGPR")} and ${plural(kernel.sgprs[index] ?? 0, "SGPR")}`;
  byId("readout").textContent = `${live} at instruction ${index + 1}${place}`;
}

function choose(index) {
  [chosen, line] = [index, kernel.line[index] ?? 0];
  file = line ? kernel.file[index] : file;
  byId("file").value = file;
  isa.reveal(index);
  graph.reveal(blockAt(index));
  if (line) source.reveal(line - 1);
  else source.draw();
  describe(index);
  drawChart();
}

/** Choosing the same line again goes on to its next run of instructions. */
function chooseLine(index, number) {
  const { instructions } = uses.get(index).get(number);
  const isNext = (at, position) => at > chosen && instructions[position - 1] !== at - 1;
  choose((index === file && number === line && instructions.find(isNext)) || instructions[0]);
}

function findUses() {
  uses = new Map();
  kernel.line.forEach((number, index) => {
    if (!number) return;
    if (!uses.has(kernel.file[index])) uses.set(kernel.file[index], Object.assign(new Map(), { last: 0 }));
    const lines = uses.get(kernel.file[index]);
    if (!lines.has(number)) lines.set(number, { instructions: [], vgprs: 0 });
    const use = lines.get(number);
    use.instructions.push(index);
    [use.vgprs, lines.last] = [Math.max(use.vgprs, kernel.vgprs[index]), Math.max(lines.last, number)];
  });
}

function showSummary() {
  const { stats } = kernel;
  const limiter = { vgprs: "VGPRs", sgprs: "SGPRs", lds: "LDS" }[stats.limiter] ?? `the ${stats.limiter}`;
  const advice = kernel.advice ? `: ${kernel.advice}.` : ".";
  const cause = stats.occupancy < stats.max_occupancy ? `, limited by ${limiter}${advice}` : ", the most that fit.";
  const waves = element("strong", "", `${stats.occupancy} of ${stats.max_occupancy} waves`);
  byId("verdict").replaceChildren(waves, ` (wave${stats.wave})${cause}`);
  const figure = ([name, key]) => element("div", "", element("dt", "", name), element("dd", "", String(stats[key])));
  byId("figures").replaceChildren(...FIGURES.map(figure));

  const peak = kernel.line[kernel.peak] ? `, at ${placeName(kernel.file[kernel.peak], kernel.line[kernel.peak])}` : "";
  byId("holders-title").textContent = `Lines that hold the ${plural(stats.live_vgprs, "VGPR")} of the peak${peak}`;
  const holder = ({ place, vgprs }) => {
    const text = place && `${placeName(place.file, place.line)}  ${(textOf(place.file)[place.line - 1] ?? "").trim()}`;
    const cells = [span("number vector", vgprs), gauge("vector", vgprs, stats.live_vgprs)];
    cells.push(span(place ? "" : "faint", text ?? "given at launch, or without a line"));
    return row(cells, place && (() => chooseLine(place.file, place.line)));
  };
  byId("holders").replaceChildren(...kernel.holders.slice(0, 5).map(holder));

  const most = Math.max(...KINDS.map((kind) => stats[kind]));
  const bar = (kind) => row([span("", kind), span("wide", stats[kind]), gauge(kind, stats[kind], most)]);
  byId("mix").replaceChildren(...KINDS.map(bar));
}

function showTargets(versions) {
  const tableRow = ([name, key]) => {
    const cells = versions.map(({ stats }) => element(key === "target" ? "th" : "td", "", String(stats[key])));
    return element("tr", "", element("th", "", name), ...cells);
  };
  const rows = [["", "target"], ["Waves", "occupancy"], ["Of at most", "max_occupancy"], ["Limiter", "limiter"]];
  byId("targets").replaceChildren(...[...rows, ["Lanes", "wave"], ...FIGURES].map(tableRow));
}

function show() {
  const name = names[byId("kernel").selectedIndex];
  const versions = report.kernels.filter(({ stats }) => stats.name === name);
  const target = Math.min(Math.max(byId("target").selectedIndex, 0), versions.length - 1);
  byId("target").replaceChildren(...versions.map(({ stats }) => new Option(stats.target)));
  byId("target").selectedIndex = target;
  kernel = versions[target];
  findUses();
  byId("file").replaceChildren(...[...uses.keys()].map((index) => new Option(pathOf(index), index)));
  byId("file").hidden = !uses.size;
  [file, line] = [uses.keys().next().value ?? 0, 0];
  showSummary();
  showTargets(versions);
  const place = kernel.holders.find((holder) => holder.place)?.place;
  if (place) chooseLine(place.file, place.line);
  else choose(kernel.peak);
}

const names = [...new Set(report.kernels.map(({ stats }) => stats.name))];
document.title = byId("title").textContent = report.title;
names.forEach((name) => byId("kernel").append(new Option(name)));
byId("kernel").onchange = byId("target").onchange = show;
byId("file").onchange = ({ target }) => {
  [file, line] = [Number(target.value), 0];
  source.reveal(0);
};
byId("chart").onmousemove = (event) => describe(instructionUnder(event));
byId("chart").onclick = (event) => choose(instructionUnder(event));
byId("isa").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !(chosen + step in kernel.text)) return;
  event.preventDefault();
  choose(chosen + step);
};
const darkness = matchMedia("(prefers-color-scheme: dark)");
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : darkness.matches) ? "light" : "dark";
  drawChart();
};
if (names.length) {
  show();
  darkness.onchange = onresize = drawChart;
} else {
  document.querySelector("main").replaceChildren("There are no kernels here.");
}
