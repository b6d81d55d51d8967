// What a report can show: the methods of one build, the changes between two, or a dump's stacks.

/**
 * @typedef {object} View
 * @property {Catalog} catalog
 * @property {NamedLinks} links
 * @property {Treemap} [map]
 * @property {Node[]} totals
 * @property {(item: number, route: URLSearchParams) => Promise<Detail | undefined>} detail
 *     The item is -1 if none is chosen.
 * @property {(matches: number[]) => void} [narrow] called after each search
 *
 * @typedef {{parts: Node[], onShown?: () => void}} Detail
 */

/**
 * @param {Index} index
 * @returns {View}
 */
function sizeView(index) {
  const { names = [], sizes = [], tree = [index.title, 0] } = index;
  const links = new NamedLinks("method", names);
  /** @type {(node: PackedNode) => MapNode} */
  const unpack = ([name, bytes, children = []]) => {
    if (typeof name === "number") return { name: names[name], bytes, children: [], item: name };
    // A level that divides nothing, such as the one assembly of a file, only takes room.
    while (children.length === 1 && children[0][2]) children = children[0][2];
    const isOnePart = children.length === 1 && typeof children[0][0] === "string";
    return mapGroup(name, bytes, isOnePart && name.startsWith("[") ? [] : children.map(unpack));
  };
  /** @type {ListingView | undefined} */
  let shown;
  return {
    links,
    map: new Treemap("size", unpack(tree), links),
    totals: [],
    catalog: {
      noun: "method",
      orderName: "by the size of their code",
      order: heaviestFirst(sizes),
      texts: names.map((name) => name.toLowerCase()),
      describe(item) {
        const [subtitle, title] = splitName(names[item]);
        return { title, subtitle, note: formatBytes(sizes[item]), href: links.to(item) };
      },
    },
    async detail(item, route) {
      if (item < 0) return undefined;
      if (shown?.method !== item) {
        const [code, callers] = await Promise.all([
          readRecord(index, "code", item),
          readRecord(index, "callers", item),
        ]);
        shown = new ListingView(item, code, JSON.parse(callers), links);
      }
      const listing = shown;
      return { parts: listing.parts, onShown: () => listing.mark(route.get("at")) };
    },
  };
}

/** @param {number} bytes */
function growthFigure(bytes) {
  return element("span", bytes > 0 ? "grew" : bytes < 0 ? "shrank" : "", formatGrowth(bytes));
}

/**
 * @param {Index} index
 * @param {Comparison} comparison
 * @param {NamedLinks} methodLinks
 * @returns {View}
 */
function changesView(index, { oldBytes, newBytes, whyBySize, changes }, methodLinks) {
  const links = new NamedLinks(
    "change",
    changes.map(([name]) => name),
  );
  const growth = changes.map(([, , oldSize, newSize]) => newSize - oldSize);
  const items = [...changes.keys()];
  /** @type {(label: string, figure: Node | string) => Node} */
  const total = (label, figure) => element("div", "", element("b", "", figure), label);
  const totals = [
    total(`${formatBytes(oldBytes)} → ${formatBytes(newBytes)}`, growthFigure(newBytes - oldBytes)),
  ];
  for (const kind of ["added", "removed", "changed"]) {
    const ofKind = items.filter((item) => changes[item][1] === kind);
    const bytes = ofKind.reduce((sum, item) => sum + growth[item], 0);
    totals.push(total(`${counted(ofKind.length, "method")} ${kind}`, growthFigure(bytes)));
  }
  if (whyBySize) totals.push(element("p", "", `Compared by size only: ${whyBySize}.`));

  /** @type {(name: string, children: MapNode[]) => MapNode} */
  const summed = (name, children) =>
    mapGroup(
      name,
      children.reduce((sum, { bytes }) => sum + bytes, 0),
      children,
    );
  /** @type {(name: string, hue: number, kind: string, sign: number) => MapNode} */
  const group = (name, hue, kind, sign) => {
    /** @type {Map<string, MapNode[]>} */
    const byType = new Map();
    for (const item of items) {
      if (changes[item][1] !== kind || growth[item] * sign <= 0) continue;
      const type = splitName(changes[item][0])[0].replace(/\.?<.*/, "");
      const leaves = byType.get(type) ?? [];
      leaves.push({ name: changes[item][0], bytes: growth[item] * sign, children: [], item, hue });
      byType.set(type, leaves);
    }
    const types = [...byType].map(([type, leaves]) => Object.assign(summed(type, leaves), { hue }));
    return Object.assign(summed(name, types), { hue });
  };
  const root = summed(
    "Growth and shrinkage",
    [
      group("added", 55, "added", 1),
      group("grew", 20, "changed", 1),
      group("shrank", 155, "changed", -1),
      group("removed", 215, "removed", -1),
    ].filter(({ bytes }) => bytes > 0),
  );

  return {
    links,
    map: root.bytes > 0 ? new Treemap("changes", root, links) : undefined,
    totals,
    catalog: {
      noun: "change",
      orderName: "largest first",
      order: heaviestFirst(growth.map(Math.abs)),
      texts: changes.map(([name, kind]) => `${name} ${kind}`.toLowerCase()),
      describe(item) {
        const [owner, title] = splitName(changes[item][0]);
        return {
          title,
          subtitle: `${changes[item][1]} · ${owner}`,
          note: growthFigure(growth[item]),
          href: links.to(item),
        };
      },
    },
    async detail(item) {
      if (item < 0) return undefined;
      const [name, kind, oldSize, newSize, method] = changes[item];
      const facts = [`${kind}  ·  ${oldSize} → ${newSize} bytes  ·  `, growthFigure(growth[item])];
      if (method !== undefined)
        facts.push("  ·  ", anchor(methodLinks.to(method), "method", "full listing"));
      if (whyBySize) return { parts: [detailHeading(name, ...facts)] };
      const code = element("div", "code");
      for (const line of (await readRecord(index, "change", item)).trimEnd().split("\n")) {
        code.append(styledRow(line, { "+": "inserted", "-": "deleted" }[line[0]]));
      }
      const listing = element("div", "listing diff", element("div", "body", code));
      listing.tabIndex = 0;
      const firstDifference = code.querySelector(".inserted, .deleted");
      return {
        parts: [detailHeading(name, ...facts), listing],
        onShown: () => firstDifference?.scrollIntoView({ inline: "start" }),
      };
    },
  };
}

/**
 * The name that best tells a stack from others: of its first managed frame with source, if any.
 * @param {string[]} lines
 */
function tellingFrame(lines) {
  const frames = lines.filter((line) => /^ *\d+ {2}/.test(line));
  const managed = frames.filter((line) => hasStyle(line, "method"));
  const frame = managed.find((line) => hasStyle(line, "source")) ?? managed[0] ?? frames[0] ?? "";
  const name = plainText(frame).trim().split("  ")[1] ?? "";
  return managed.length > 0 ? splitName(name)[1] : name;
}

/**
 * @param {string} text a summary, and then a paragraph for each group of threads
 * @returns {View}
 */
function stacksView(text) {
  const [summary, ...groups] = text
    .trimEnd()
    .split("\n\n")
    .map((paragraph) => paragraph.split("\n"));
  const headings = groups.map(([heading]) => plainText(heading));
  const links = new NamedLinks("threads", headings);
  const cards = groups.map(([heading, ...frames]) => {
    const code = element("div", "code");
    for (const frame of frames) code.append(styledRow(frame));
    return element("article", "", styledRow(heading, "title"), code);
  });
  const pane = element("div", "stacks");
  pane.tabIndex = 0;
  for (const card of cards) pane.append(card);
  return {
    links,
    totals: [element("section", "", ...summary.map((line) => styledRow(line)))],
    catalog: {
      noun: "stack",
      orderName: "in the order of their threads",
      order: [...groups.keys()],
      texts: groups.map((lines) => plainText(lines.join("\n")).toLowerCase()),
      describe(item) {
        const note = hasStyle(groups[item][0], "fault") ? element("span", "fault", "crashed") : "";
        return {
          title: tellingFrame(groups[item]),
          subtitle: headings[item],
          note,
          href: links.to(item),
        };
      },
    },
    narrow(matches) {
      const kept = new Set(matches);
      cards.forEach((card, item) => (card.hidden = !kept.has(item)));
    },
    async detail(chosen) {
      cards.forEach((card, item) => card.classList.toggle("chosen", item === chosen));
      return { parts: [pane], onShown: () => cards[chosen]?.scrollIntoView() };
    },
  };
}
