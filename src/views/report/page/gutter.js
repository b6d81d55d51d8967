// The drawings beside a listing: a lane for each place that holds a reference, and branch arrows.

/**
 * What report/code.cpp says of a method. Numbers count its instructions from 0. A list of edges
 * holds the start and the end of each stretch.
 * @typedef {object} CodeFacts
 * @property {[from: number, to: number][]} jumps
 * @property {[from: number, method: number][]} calls
 * @property {number[]} stops edges: where a collector may stop the method
 * @property {[slot: string, edges: number[]][]} live
 * @property {string[]} alwaysLive
 */

const codeRowHeight = 20;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [tip]
 */
function shape(tag, attributes, tip) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  if (tip) made.appendChild(shape("title", {})).textContent = tip;
  return made;
}

/**
 * A path of one rectangle for each stretch.
 * @param {number[]} edges
 * @param {number[]} rows of the instructions
 * @param {number} x
 * @param {number} width
 * @param {number} inset from the top and the bottom
 */
function bars(edges, rows, x, width, inset) {
  let path = "";
  for (let at = 0; at < edges.length; at += 2) {
    const top = rows[edges[at]] * codeRowHeight + inset;
    const bottom = (rows[edges[at + 1] - 1] + 1) * codeRowHeight - inset;
    path += `M${x} ${top}h${width}V${bottom}h${-width}z`;
  }
  return path;
}

/**
 * Slots at one location share a lane, and their colour tells what they hold.
 * @param {CodeFacts} facts
 * @param {number[]} rows of the instructions
 * @param {number} height
 */
function drawLanes({ live, alwaysLive, stops }, rows, height) {
  const slots = [
    ...live.map(([name, edges]) => ({ name, edges, always: false })),
    ...alwaysLive.map((name) => ({ name, edges: [0, rows.length], always: true })),
  ];
  const locations = [...new Set(slots.map(({ name }) => name.split(":")[0]))];
  const laneOf = new Map(locations.map((location, lane) => [location, lane]));
  const pitch = Math.min(locations.length > 8 ? 11 : 16, 330 / locations.length);
  const width = locations.length === 0 ? 0 : locations.length * pitch + 12;
  const centre = (/** @type {number} */ lane) => 6 + (lane + 0.5) * pitch;

  const lanes = shape("svg", { class: "lanes", width, height });
  lanes.append(shape("path", { class: "stops", d: bars(stops, rows, 0, width, 0) }));
  const rails = locations.map((_, lane) => `M${centre(lane)} 0V${height}`);
  lanes.append(shape("path", { class: "rails", d: rails.join("") }));
  for (const { name, edges, always } of slots) {
    const [location, ...flags] = name.split(":");
    const x = centre(laneOf.get(location) ?? 0);
    lanes.append(
      shape(
        "path",
        {
          class: ["slot", ...flags, always ? "always" : ""].join(" "),
          d: bars(edges, rows, x, 0.01, 7),
          "stroke-width": pitch * 0.4,
        },
        always ? `${name}, always live` : name,
      ),
    );
  }

  const headings = element("div", "lane-names");
  headings.style.width = `${width}px`;
  if (pitch >= 10) for (const location of locations) headings.append(element("span", "", location));
  return { lanes, headings };
}

/**
 * Branches to one instruction share a trunk. Short ones run nearest to the code. Those that find no
 * free column share the last, where pointing at a row tells them apart.
 * @param {CodeFacts} facts
 * @param {number[]} rows of the instructions
 * @param {number} height
 */
function drawArrows({ jumps }, rows, height) {
  const mostColumns = 30;
  /** @typedef {{to: number, sources: number[], low: number, high: number, column: number}} Trunk */
  /** @type {Map<number, Trunk>} */
  const trunks = new Map();
  for (const [from, to] of jumps) {
    const trunk = trunks.get(to) ?? { to, sources: [], low: to, high: to, column: 0 };
    trunk.sources.push(from);
    trunk.low = Math.min(trunk.low, from);
    trunk.high = Math.max(trunk.high, from);
    trunks.set(to, trunk);
  }
  const taken = new Uint32Array(rows.length); // a bit for each column
  let columns = 0;
  for (const trunk of [...trunks.values()].sort((a, b) => a.high - a.low - (b.high - b.low))) {
    let busy = 0;
    for (let at = trunk.low; at <= trunk.high; at++) busy |= taken[at];
    while (busy & (1 << trunk.column) && trunk.column < mostColumns - 1) trunk.column++;
    for (let at = trunk.low; at <= trunk.high; at++) taken[at] |= 1 << trunk.column;
    columns = Math.max(columns, trunk.column + 1);
  }

  const pitch = columns > 12 ? 5 : 8;
  const width = columns * pitch + 20;
  const arrows = shape("svg", { class: "arrows", width, height });
  const middle = (/** @type {number} */ at) => (rows[at] + 0.5) * codeRowHeight + 0.5;
  /** @type {Map<number, Element[]>} */
  const touching = new Map();
  for (const { to, sources, low, high, column } of trunks.values()) {
    const x = width - 12.5 - column * pitch;
    let d = `M${width} ${middle(low)}H${x + 4}q-4 0 -4 4V${middle(high) - 4}q0 4 4 4H${width}`;
    for (const at of [to, ...sources])
      if (at > low && at < high) d += `M${x} ${middle(at)}H${width}`;
    d += `M${width - 5} ${middle(to) - 3.5}l4.5 3.5l-4.5 3.5`;
    const arrow = arrows.appendChild(
      shape("path", { class: high > to ? "arrow back" : "arrow", d }),
    );
    arrow.classList.toggle("crowded", column === mostColumns - 1);
    for (const at of new Set([to, ...sources]))
      touching.set(at, [...(touching.get(at) ?? []), arrow]);
  }
  return { arrows, touching };
}
