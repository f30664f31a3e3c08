"use strict";
// Plots are drawn as they come into view, so that a thousand features open as fast as ten.
const byId = (id) => document.getElementById(id);
const plots = JSON.parse(byId("plots").textContent);
const WIDTH = 300, HEIGHT = 150, LEFT = 40, RIGHT = 290, TOP = 14, BOTTOM = 132;
const LETTERS_ON_AN_AXIS = 40, LONGEST_CLASS_NAME = 9;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
// Math.min(...numbers) fails for the bins of a target with very many classes.
const smallestOf = (numbers) => numbers.reduce((least, number) => Math.min(least, number));
const largestOf = (numbers) => numbers.reduce((most, number) => Math.max(most, number));

function add(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function ticks(low, high, most, smallest = 0) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(smallest, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.ceil(low / step - 1e-4);
  return Array.from({ length: most + 1 }, (_, i) => (first + i) * step).filter((tick) => tick <= high + step * 1e-4);
}

function label(number) {
  const rounded = Number(number.toPrecision(9)), size = Math.abs(rounded);
  const text = size && (size >= 1e5 || size < 1e-3) ? rounded.toExponential().replace("+", "") : String(rounded);
  return text.replaceAll("-", "−");
}

// The vertical scale: where a height lies, and which heights get a line.
function heights(values, log) {
  const place = (fraction) => BOTTOM - Math.max(0, fraction) * (BOTTOM - TOP);
  const positive = values.filter((value) => value > 0);
  if (log && positive.length) {
    const low = Math.floor(Math.log10(smallestOf(positive)) - 0.1);
    const high = Math.max(low + 1, Math.log10(largestOf(positive)) + 0.1);
    const y = (value) => place(value > 0 ? (Math.log10(value) - low) / (high - low) : 0);
    return { y, marks: ticks(low, high, 4, 1).map((power) => 10 ** power) };
  }
  const low = Math.min(0, smallestOf(values)) * 1.05, high = Math.max(0, largestOf(values)) * 1.05;
  return { y: (value) => place((value - low) / (high - low)), marks: ticks(low, high, 4) };
}

const shortened = (word, room) => (word.length > room ? word.slice(0, room - 1) + "…" : word);

// Every class is named, or every second or third one if the names would overlap.
function classTicks(words) {
  const names = words.map((word) => shortened(word, LONGEST_CLASS_NAME));
  const longest = largestOf(names.map((name) => name.length));
  const step = Math.ceil(((longest + 1) * names.length) / LETTERS_ON_AN_AXIS);
  return [...names.entries()].filter(([position]) => position % step === 0);
}

function horizontalTicks({ low, high, words = [], classes = false }, bins) {
  if (classes) return classTicks(words);
  const whole = Math.abs(high - low - bins) < 1e-9, size = Math.max(Math.abs(low), Math.abs(high));
  // Large integers differ only in their last digits, so the two ends are written in full.
  if (whole && size >= 1e8) return [low + 0.5, high - 0.5].map((mark) => [mark, String(mark).replace("-", "−")]);
  const marks = ticks(low, high, size >= 1e4 ? 4 : 7, whole ? 1 : 0);
  const room = Math.floor(LETTERS_ON_AN_AXIS / marks.length);
  return marks.map((mark) => [mark, mark in words ? shortened(words[mark], room) : label(mark)]);
}

function draw(holder) {
  const plot = plots[holder.dataset.plot], bins = plot.series[0].length - 2;
  holder.replaceChildren();
  const svg = add(holder, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "histogram" });
  const write = (x, y, anchor, text) => add(svg, "text", { x, y, "text-anchor": anchor }, text);
  // Areas add up sizes, because weights of both signs could cancel.
  const areas = plot.series.map((row) => sum(row.map(Math.abs)));
  const rows = plot.series.map((row, i) => row.slice(1, -1).map((n) => n / ((byId("normalise").checked && areas[i]) || 1)));
  if (!rows.flat().some(Boolean)) return write(WIDTH / 2, HEIGHT / 2, "middle", "no values");

  const x = (value) => LEFT + ((value - plot.low) / (plot.high - plot.low)) * (RIGHT - LEFT);
  const { y, marks } = heights(rows.flat(), byId("log").checked);
  for (const mark of marks) {
    add(svg, "line", { x1: LEFT, x2: RIGHT, y1: y(mark), y2: y(mark) });
    write(LEFT - 4, y(mark) + 3.5, "end", label(mark));
  }
  rows.forEach((row, index) => {
    const steps = row.map((n, bin) => `V${y(n).toFixed(1)}H${(LEFT + ((bin + 1) / bins) * (RIGHT - LEFT)).toFixed(1)}`);
    if (areas[index]) add(svg, "path", { class: `series-${index}`, d: `M${LEFT} ${y(0)}${steps.join("")}V${y(0)}` });
  });
  add(svg, "line", { class: "axis", x1: LEFT, x2: RIGHT, y1: BOTTOM, y2: BOTTOM });
  for (const [mark, text] of horizontalTicks(plot, bins)) {
    add(svg, "line", { class: "axis", x1: x(mark), x2: x(mark), y1: BOTTOM, y2: BOTTOM + 3 });
    const halfWidth = 3.2 * text.length;
    write(Math.max(halfWidth, Math.min(x(mark), WIDTH - halfWidth)), BOTTOM + 14, "middle", text);
  }
  const outside = (end) => Number(((100 * sum(plot.series.map((row) => Math.abs(row.at(end))))) / sum(areas)).toPrecision(2));
  if (outside(0)) write(LEFT, TOP - 4, "start", `← ${outside(0)}% below`);
  if (outside(-1)) write(RIGHT, TOP - 4, "end", `${outside(-1)}% above →`);
  if (plot.cut) {
    add(svg, "line", { class: "cut", x1: RIGHT, x2: RIGHT, y1: TOP, y2: BOTTOM });
    write(RIGHT, TOP - 4, "end", `truncated after ${plot.cut}`);
  }
}

const holders = document.querySelectorAll("[data-plot]");
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    draw(target);
  }
}, { rootMargin: "800px" });
const redraw = () => holders.forEach((holder) => watcher.observe(holder));

// Every word must occur, and within a word * stands for anything.
function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const has = (text, word) => word.split("*").reduce((at, part) => {
    const found = at < 0 ? -1 : text.indexOf(part, at);
    return found < 0 ? -1 : found + part.length;
  }, 0) >= 0;
  for (const card of document.querySelectorAll("[data-search]")) {
    card.hidden = !words.every((word) => has(card.dataset.search.toLowerCase(), word));
  }
  for (const section of document.querySelectorAll("#lengths, #targets")) {
    section.hidden = !section.querySelector("article:not([hidden])");
  }
  const count = (selector) => document.querySelectorAll(`#features ${selector}`).length;
  byId("matches").value = `${count("article:not([hidden])")} of ${count("article")}`;
}

byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("input", search);
byId("normalise").addEventListener("change", redraw);
byId("log").addEventListener("change", redraw);
byId("findings").addEventListener("click", (event) => {
  if (!event.target.closest("a")) return;
  byId("search").value = "";
  search();
});
addEventListener("beforeprint", () => holders.forEach(draw));
search();
redraw();
