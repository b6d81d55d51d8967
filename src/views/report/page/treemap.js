// Nested rectangles whose areas are sizes. Each is a link, so the keyboard and the history work.

/**
 * @typedef {object} MapNode
 * @property {string} name
 * @property {number} bytes
 * @property {MapNode[]} children largest first
 * @property {MapNode} [parent]
 * @property {number} [item] that a leaf opens
 * @property {number} [hue] if the colour means something
 * @property {boolean} [isRest] whether it stands for its parent's smallest children
 *
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 */

/**
 * @param {string} name
 * @param {number} bytes
 * @param {MapNode[]} children
 * @returns {MapNode}
 */
function mapGroup(name, bytes, children) {
  const group = {
    name,
    bytes,
    children: children.filter((child) => child.bytes > 0).sort((a, b) => b.bytes - a.bytes),
  };
  for (const child of children) child.parent = group;
  return group;
}

/**
 * @param {MapNode} node
 * @returns {MapNode[]} from the root down to it
 */
function pathTo(node) {
  return node.parent ? [...pathTo(node.parent), node] : [node];
}

/**
 * @param {MapNode} node
 * @returns {boolean}
 */
function holdsItems(node) {
  if (node.isRest && node.parent) return holdsItems(node.parent);
  return node.item !== undefined || node.children.some(holdsItems);
}

/**
 * Fills a box with strips along its shorter side. A strip takes nodes while that makes them more
 * nearly square. Nodes too small to see share one cell.
 * @param {MapNode} group
 * @param {Box} box
 * @param {(node: MapNode, box: Box) => void} place
 */
function tile(group, { x, y, width, height }, place) {
  const leastArea = 40;
  const { children } = group;
  const scale = (width * height) / group.bytes;
  let first = 0;
  while (first < children.length && children[first].bytes * scale >= leastArea) {
    const side = Math.min(width, height);
    let area = 0;
    let end = first;
    for (let worst = Infinity; end < children.length; end++) {
      const last = children[end].bytes * scale;
      const square = ((area + last) / side) ** 2;
      const ratio = Math.max((children[first].bytes * scale) / square, square / last);
      if (ratio > worst) break;
      worst = ratio;
      area += last;
    }
    const thickness = area / side;
    const upright = width >= height;
    for (let along = 0; first < end; first++) {
      const length = (children[first].bytes * scale) / thickness;
      if (upright) place(children[first], { x, y: y + along, width: thickness, height: length });
      else place(children[first], { x: x + along, y, width: length, height: thickness });
      along += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  if (first === 0 || first === children.length || width < 1 || height < 1) return;
  const name = `${numberFormat.format(children.length - first)} smaller`;
  const bytes = children.slice(first).reduce((sum, child) => sum + child.bytes, 0);
  place({ name, bytes, children: [], parent: group, isRest: true }, { x, y, width, height });
}

/**
 * Its name, without what the cell around it says.
 * @param {MapNode} node
 */
function shortName({ name, item, parent }) {
  if (parent && name.startsWith(`${parent.name}.`)) return name.slice(parent.name.length + 1);
  const isChangedType = parent?.hue !== undefined;
  return item !== undefined || isChangedType ? splitName(name)[1] : name;
}

class Treemap {
  static hues = [255, 165, 60, 305, 205, 20, 125, 345, 90, 280];
  static titleHeight = 20;

  /**
   * @param {string} view the name of its tab
   * @param {MapNode} root
   * @param {NamedLinks} links for the leaves
   */
  constructor(view, root, links) {
    this.view = view;
    this.root = root;
    this.links = links;
    this.zoomed = root;
    this.chosen = -1;
    /** @type {Map<number, MapNode>} */
    this.leaves = new Map();
    for (const pending = [root]; pending.length > 0;) {
      const node = /** @type {MapNode} */ (pending.pop());
      if (node.item !== undefined) this.leaves.set(node.item, node);
      for (const child of node.children) pending.push(child);
    }
  }

  /**
   * @param {MapNode} node
   * @returns {string}
   */
  linkTo(node) {
    if (node.item !== undefined) return this.links.to(node.item);
    if (node.parent && node.children.length === 0) return this.linkTo(node.parent);
    const steps = pathTo(node)
      .slice(1)
      .map(({ name }) => ["in", name]);
    return `#${new URLSearchParams([["view", this.view], ...steps])}`;
  }

  /**
   * Zooms to the group that a link names, or far enough for the chosen item to be seen.
   * @param {string[]} path
   * @param {number} chosen or -1
   */
  zoom(path, chosen) {
    const leastShare = 1 / 80;
    const leaf = this.leaves.get(chosen) ?? this.leaves.get(this.links.namesakes(chosen)[0]);
    this.chosen = leaf?.item ?? chosen;
    this.zoomed = leaf?.parent ?? this.root;
    while (leaf && this.zoomed.parent && leaf.bytes >= this.zoomed.parent.bytes * leastShare) {
      this.zoomed = this.zoomed.parent;
    }
    for (const step of path) {
      this.zoomed = this.zoomed.children.find(({ name }) => name === step) ?? this.zoomed;
    }
  }

  /** The link to one level further out. */
  outwards() {
    return this.linkTo(this.chosen < 0 ? (this.zoomed.parent ?? this.root) : this.zoomed);
  }

  draw() {
    const crumbs = pathTo(this.zoomed).map((node) =>
      anchor(this.linkTo(node), "", shortName(node)),
    );
    byId("crumbs").replaceChildren(
      ...crumbs,
      element("span", "dim", formatBytes(this.zoomed.bytes)),
    );
    byId("pointed").textContent = "";
    const map = byId("map");
    const cells = document.createDocumentFragment();
    const whole = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
    let colours = 0;

    /** @type {(node: MapNode, box: Box, depth: number, inheritedHue?: number) => void} */
    const place = (node, box, depth, inheritedHue) => {
      const hue =
        node.hue ??
        inheritedHue ??
        node.parent?.hue ??
        Treemap.hues[colours++ % Treemap.hues.length];
      const opens = node.children.length > 0 && box.width > 56 && box.height > 48;
      // A group that fills much of the map stays grey, and its parts get colours of their own.
      const isBackdrop =
        opens &&
        node.hue === undefined &&
        inheritedHue === undefined &&
        node.bytes > this.zoomed.bytes / 4 &&
        node.children[0].children.length > 0;
      const cell = this.cell(node, box, opens);
      cell.classList.toggle("backdrop", isBackdrop);
      cell.classList.toggle("rest", node.isRest === true);
      cell.classList.toggle("codeless", !holdsItems(node));
      cell.style.setProperty("--hue", String(hue));
      cell.style.setProperty("--depth", String(Math.min(depth, 2)));
      cells.append(cell);
      if (!opens) return;
      const top = Treemap.titleHeight;
      const inside = {
        x: box.x + 3,
        y: box.y + top,
        width: box.width - 7,
        height: box.height - top - 4,
      };
      if (isBackdrop) colours--;
      tile(node, inside, (child, childBox) =>
        isBackdrop ? place(child, childBox, 0) : place(child, childBox, depth + 1, hue),
      );
    };
    tile(this.zoomed, whole, (node, box) => place(node, box, 0));
    map.replaceChildren(cells);
  }

  /**
   * @param {MapNode} node
   * @param {Box} box
   * @param {boolean} opens whether its children are drawn on it
   */
  cell(node, { x, y, width, height }, opens) {
    const cell = anchor(this.linkTo(node), opens ? "cell group" : "cell");
    if (node.item === this.chosen) cell.classList.add("chosen");
    if (node.parent !== this.zoomed) cell.tabIndex = -1;
    const [left, top] = [Math.round(x), Math.round(y)];
    cell.style.left = `${left}px`;
    cell.style.top = `${top}px`;
    cell.style.width = `${Math.max(Math.round(x + width) - left - 1, 0)}px`;
    cell.style.height = `${Math.max(Math.round(y + height) - top - 1, 0)}px`;
    if (width > (node.isRest ? 100 : 40) && height > 19) {
      cell.append(element("b", "", shortName(node)));
      if (opens ? width > 150 : height > 36 && width > 56)
        cell.append(element("i", "", formatBytes(node.bytes)));
    }
    cell.onpointerenter = cell.onfocus = () => {
      const share = ((100 * node.bytes) / this.root.bytes).toPrecision(3);
      const figures = `${counted(node.bytes, "byte")}, ${share}%`;
      byId("pointed").replaceChildren(element("b", "", node.name), element("span", "dim", figures));
      cell.title = `${node.name}\n${figures}`;
    };
    return cell;
  }
}
