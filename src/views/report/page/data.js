// The report's data lies in blocks of deflated text. Only the index is read at the start.

/**
 * A method is named by its place in `Index.names`.
 * @typedef {[name: string | number, bytes: number, children?: PackedNode[]]} PackedNode
 *
 * @typedef {object} Index
 * @property {string} title
 * @property {string[]} facts
 * @property {number} recordsPerBlock
 * @property {string[]} [names] of the methods
 * @property {number[]} [sizes]
 * @property {PackedNode} [tree]
 * @property {Comparison} [comparison]
 * @property {string} [stacks] as styled text
 *
 * @typedef {object} Comparison
 * @property {number} oldBytes
 * @property {number} newBytes
 * @property {string} whyBySize empty if the code was compared too
 * @property {Change[]} changes
 *
 * @typedef {[name: string, kind: string, oldSize: number, newSize: number, method?: number]} Change
 */

/** @param {string} id */
async function readBlock(id) {
  const packed = atob(byId(id).textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  const stream = /** @type {ReadableStream<Uint8Array>} */ (new Response(bytes).body);
  return new Response(stream.pipeThrough(new DecompressionStream("deflate"))).text();
}

// The blocks other than the index follow this script, so that the page shows before they are in.
const pageIsRead = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

/** @type {Map<string, Promise<string[]>>} */
const openBlocks = new Map();

/**
 * One of a series of records, which are packed some to a block.
 * @param {Index} index
 * @param {"code" | "callers" | "change"} series
 * @param {number} number
 */
async function readRecord(index, series, number) {
  const mostOpenBlocks = 32;
  const id = `${series}-${Math.floor(number / index.recordsPerBlock)}`;
  let records = openBlocks.get(id);
  if (!records) {
    if (openBlocks.size === mostOpenBlocks) openBlocks.clear();
    records = pageIsRead.then(() => readBlock(id)).then((text) => text.split("\x1e"));
    openBlocks.set(id, records);
  }
  return (await records)[number % index.recordsPerBlock];
}

/** Links to the items of a list by name, so that they hold for the next build's report too. */
class NamedLinks {
  /**
   * @param {string} field
   * @param {string[]} names
   */
  constructor(field, names) {
    this.field = field;
    this.names = names;
    /** @type {number[]} how many items before each have its name */
    this.copies = [];
    const seen = new Map();
    for (const name of names) {
      const before = seen.get(name) ?? 0;
      this.copies.push(before);
      seen.set(name, before + 1);
    }
  }

  /**
   * @param {number} item
   * @param {Record<string, string>} [more]
   */
  to(item, more) {
    const fields = { [this.field]: this.names[item] };
    if (this.copies[item] > 0) fields.copy = String(this.copies[item]);
    return linkTo({ ...fields, ...more });
  }

  /**
   * The items with this one's name, itself among them.
   * @param {number} item
   */
  namesakes(item) {
    return [...this.names.keys()].filter((other) => this.names[other] === this.names[item]);
  }

  /**
   * The item that a link names, or -1.
   * @param {URLSearchParams} route
   */
  find(route) {
    const wanted = route.get(this.field);
    const copy = Number(route.get("copy"));
    return this.names.findIndex((name, item) => name === wanted && this.copies[item] === copy);
  }
}
