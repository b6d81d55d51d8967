// One method: its name, its callers, and its code with the drawings beside it.

/**
 * @param {string} name
 * @param {(Node | string)[]} facts
 */
function detailHeading(name, ...facts) {
  const [owner, member] = splitName(name);
  const title = element("h2", "", element("span", "dim", owner && `${owner}.`), member);
  return element("div", "title", title, element("p", "dim", ...facts));
}

/**
 * @param {number[]} callers
 * @param {NamedLinks} links
 */
function callerList(callers, links) {
  if (callers.length === 0) return element("div", "callers dim", "No callers in this file");
  const list = element("div", "");
  const summary = element("summary", "", counted(callers.length, "caller"));
  const details = element("details", "callers", summary, list);
  const fill = () => {
    if (list.hasChildNodes()) return;
    for (const caller of callers)
      list.append(anchor(links.to(caller), "method", links.names[caller]));
  };
  summary.addEventListener("click", fill);
  details.open = callers.length <= 3;
  if (details.open) fill();
  return details;
}

/**
 * Links to the other methods of this one's name, if there are any.
 * @param {number} method
 * @param {NamedLinks} links
 */
function namesakeLinks(method, links) {
  const mostShown = 100;
  const namesakes = links.namesakes(method);
  if (namesakes.length === 1) return [];
  const numbers = namesakes
    .slice(0, mostShown)
    .map((other, place) =>
      anchor(links.to(other), other === method ? "heading" : "method", String(place + 1)),
    );
  return [
    `  ·  ${namesakes.length} methods have this name:`,
    ...numbers.flatMap((link) => [" ", link]),
  ];
}

function laneLegend() {
  const kinds = [
    ["", "reference"],
    ["interior", "interior"],
    ["pinned", "pinned"],
    ["always", "always live"],
  ];
  return element(
    "div",
    "legend",
    ...kinds.map(([kind, label]) => element("span", `slot ${kind}`, label)),
    element("span", "stops", "GC may stop here"),
  );
}

class ListingView {
  /** @type {number[]} the row of each instruction */
  rows = [];
  /** @type {string[]} */
  addresses = [];
  /** @type {Map<string, string>} the address of each label */
  labels = new Map();
  code = element("div", "code");

  /**
   * @param {number} method
   * @param {string} record a line of CodeFacts, then the listing
   * @param {number[]} callers
   * @param {NamedLinks} links
   */
  constructor(method, record, callers, links) {
    this.method = method;
    this.links = links;
    const name = links.names[method];
    if (!record) {
      this.parts = [detailHeading(name, "The code of this method could not be read.")];
      return;
    }
    const [json, heading, ...lines] = record.trimEnd().split("\n");
    /** @type {CodeFacts} */
    const facts = JSON.parse(json);
    this.locateInstructions(lines);
    const callees = new Map(facts.calls);
    let next = 0;
    lines.forEach((line, row) => {
      if (row === this.rows[next]) this.code.append(this.instructionRow(line, callees.get(next++)));
      else this.code.append(styledRow(line, hasStyle(line, "source") ? "origin" : ""));
    });

    const height = lines.length * codeRowHeight;
    const { lanes, headings } = drawLanes(facts, this.rows, height);
    const { arrows, touching } = drawArrows(facts, this.rows, height);
    for (const [instruction, paths] of touching) {
      const row = this.code.children[this.rows[instruction]];
      row.addEventListener("pointerenter", () =>
        paths.forEach((path) => path.classList.add("lit")),
      );
      row.addEventListener("pointerleave", () =>
        paths.forEach((path) => path.classList.remove("lit")),
      );
    }
    const listing = element("div", "listing", element("div", "body", lanes, arrows, this.code));
    listing.tabIndex = 0;
    if (facts.live.length + facts.alwaysLive.length > 0) {
      listing.prepend(element("div", "head", headings, laneLegend()));
    }
    const place = styledRuns(heading).at(-1)?.text.trim() ?? "";
    this.parts = [
      detailHeading(name, place.replaceAll("  ", "  ·  "), ...namesakeLinks(method, links)),
      callerList(callers, links),
      listing,
    ];
  }

  /** @param {string[]} lines */
  locateInstructions(lines) {
    let label = "";
    lines.forEach((line, row) => {
      label = /^\x03(L\d+)/.exec(line)?.[1] ?? label;
      const address = /^ {2}\x02([0-9a-f]+) /.exec(line)?.[1];
      if (!address) return;
      this.rows.push(row);
      this.addresses.push(address);
      if (label) this.labels.set(label, address);
      label = "";
    });
  }

  /**
   * @param {string} line
   * @param {number} [callee]
   */
  instructionRow(line, callee) {
    const [indent, margin, ...runs] = styledRuns(line);
    const address = margin.text.split(" ")[0];
    const link = anchor(this.links.to(this.method, { at: address }), "dim", margin.text);
    link.tabIndex = -1;
    const row = element("div", "row", indent.text, link);
    runs.forEach(({ style, text }, place) => {
      const target = style === "label" && this.labels.get(text);
      if (target) {
        row.append(anchor(this.links.to(this.method, { at: target }), style, text));
      } else if (style === "method" && callee !== undefined) {
        row.append(anchor(this.links.to(callee), style, text));
      } else if (place === 0 && !style) {
        const mnemonic = text.split(" ")[0];
        row.append(element("b", "", mnemonic), text.slice(mnemonic.length));
      } else {
        row.append(style ? element("span", style, text) : text);
      }
    });
    return row;
  }

  /** @param {string | null} address */
  mark(address) {
    this.code.querySelector(".marked")?.classList.remove("marked");
    const row = this.code.children[this.rows[this.addresses.indexOf(address ?? "")]];
    row?.classList.add("marked");
    row?.firstElementChild?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
