// Listings, diffs and stacks arrive as the commands print them, with one control character in place
// of each terminal colour. Text from a file holds none: the program has escaped them.

// By character code, in the order of page_palette in page.h.
const styleNames = ["", "heading", "dim", "label", "method", "type", "string", "source", "live"];
styleNames[0x0e] = "fault";

/** @param {string} line */
function plainText(line) {
  return line.replace(/[\x01-\x08\x0e\x0f]/g, "");
}

/**
 * @param {string} line
 * @returns {{style: string, text: string}[]}
 */
function styledRuns(line) {
  return [...line.matchAll(/([\x01-\x08\x0e\x0f]?)([^\x01-\x08\x0e\x0f]+)/g)].map(
    ([, mark, text]) => ({
      style: styleNames[mark.charCodeAt(0)] ?? "",
      text,
    }),
  );
}

/**
 * @param {string} line
 * @param {string} style
 */
function hasStyle(line, style) {
  return line.includes(String.fromCharCode(styleNames.indexOf(style)));
}

/**
 * @param {string} line
 * @param {string} className
 */
function styledRow(line, className = "") {
  const row = element("div", `row ${className}`);
  for (const { style, text } of styledRuns(line))
    row.append(style ? element("span", style, text) : text);
  return row;
}
