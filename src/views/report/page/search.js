// The list at the side, and the search that narrows it. Only the rows in sight are elements.

/**
 * @typedef {object} Catalog
 * @property {string} noun
 * @property {string} orderName
 * @property {number[]} order of the items
 * @property {string[]} texts to search, in lower case
 * @property {(item: number) => ListRow} describe
 *
 * @typedef {{title: string, subtitle: string, note: Node | string, href: string}} ListRow
 */

/**
 * The items that hold every word. Those that need no parameter list to match come first.
 * @param {Catalog} catalog
 * @param {string} query
 */
function search(catalog, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return catalog.order;
  const best = [];
  const others = [];
  for (const item of catalog.order) {
    const text = catalog.texts[item];
    if (!words.every((word) => text.includes(word))) continue;
    const parameters = text.indexOf("(");
    if (words.every((word) => text.indexOf(word) < parameters)) best.push(item);
    else others.push(item);
  }
  return best.concat(others);
}

/**
 * @param {number[]} weights
 * @returns {number[]} their places, heaviest first
 */
function heaviestFirst(weights) {
  return [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
}

class ResultList {
  static rowHeight = 44;

  pane = byId("results");
  /** @type {Catalog | undefined} */
  catalog;
  query = "";
  /** @type {number[]} */
  matches = [];
  chosen = -1;

  constructor() {
    this.pane.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.pane);
  }

  /**
   * @param {Catalog} catalog
   * @param {string} query
   */
  show(catalog, query) {
    if (catalog === this.catalog && query === this.query) return;
    this.catalog = catalog;
    this.query = query;
    this.matches = search(catalog, query);
    const all = counted(catalog.order.length, catalog.noun);
    byId("count").textContent = query.trim()
      ? `${numberFormat.format(this.matches.length)} of ${all}`
      : `${all}, ${catalog.orderName}`;
    byId("rows").style.height = `${this.matches.length * ResultList.rowHeight}px`;
    this.pane.scrollTop = 0;
    this.draw();
  }

  /** @param {number} item or -1 */
  choose(item) {
    this.chosen = item;
    const top = this.matches.indexOf(item) * ResultList.rowHeight;
    if (top >= 0) {
      const least = top + ResultList.rowHeight - this.pane.clientHeight;
      this.pane.scrollTop = Math.max(least, Math.min(top, this.pane.scrollTop));
    }
    this.draw();
  }

  /**
   * The link to the match that lies `step` after the chosen one, or to the first.
   * @param {number} step
   */
  neighbour(step) {
    const place = this.matches.indexOf(this.chosen);
    const item = this.matches[place < 0 ? 0 : place + step];
    return item === undefined ? undefined : this.catalog?.describe(item).href;
  }

  draw() {
    const { catalog, pane } = this;
    if (!catalog) return;
    const first = Math.floor(pane.scrollTop / ResultList.rowHeight);
    const inSight = this.matches.slice(first, first + pane.clientHeight / ResultList.rowHeight + 2);
    const rows = inSight.map((item, place) => {
      const { title, subtitle, note, href } = catalog.describe(item);
      const parts = [
        element("b", "", title),
        element("i", "", note),
        element("small", "", subtitle),
      ];
      const row = anchor(href, item === this.chosen ? "chosen" : "", ...parts);
      row.title = `${title}\n${subtitle}`;
      row.tabIndex = -1;
      row.style.top = `${(first + place) * ResultList.rowHeight}px`;
      return row;
    });
    byId("rows").replaceChildren(...rows);
  }
}
