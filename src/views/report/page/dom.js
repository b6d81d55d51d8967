// Elements and figures. Text from a file reaches the page only as text nodes, never as markup.
"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} href
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function anchor(href, className, ...children) {
  const made = element("a", className, ...children);
  made.href = href;
  return made;
}

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page lacks its part "${id}". Was the file cut short?`);
  return found;
}

/** @param {Record<string, string>} fields */
function linkTo(fields) {
  return `#${new URLSearchParams(fields)}`;
}

const numberFormat = new Intl.NumberFormat("en");

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${numberFormat.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20
    ? `${(bytes / 1024).toFixed(1)} KiB`
    : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {number} bytes */
function formatGrowth(bytes) {
  return (bytes > 0 ? "+" : bytes < 0 ? "−" : "±") + formatBytes(Math.abs(bytes));
}

/**
 * "Shop.Cart.Total(int)" gives "Shop.Cart" and "Total(int)".
 * @param {string} name
 * @returns {[owner: string, member: string]}
 */
function splitName(name) {
  let depth = 0;
  let dot = -1;
  for (let at = 0; at < name.length && (depth > 0 || name[at] !== "("); at++) {
    if (name[at] === "<") depth++;
    else if (name[at] === ">") depth--;
    else if (name[at] === "." && depth === 0 && name[at - 1] !== ".") dot = at;
  }
  return [name.slice(0, Math.max(dot, 0)), name.slice(dot + 1)];
}
