// The code, links and headings of a page of the manual.

const FENCED = /^(?: *<!-- (.*) -->\n)? *```(\w*)\n([\s\S]*?)^ *```$/gm;

/** The fenced blocks, each with the remark above it and the number of its first line of code. */
export function blocksOf(text) {
  return Array.from(text.matchAll(FENCED), ({ 1: remark, 2: language, 3: code, index }) => ({
    language: language || "text",
    code,
    remark,
    line: text.slice(0, index).split("\n").length + (remark ? 2 : 1),
  }));
}

/** The links that stay within the repository. */
export function linksOf(text) {
  const links = text.replace(FENCED, "").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g);
  return Array.from(links, ([, path, anchor]) => ({ path, anchor }));
}

/** The anchors that GitHub gives the headings. */
export function anchorsOf(text) {
  const headings = text.replace(FENCED, "").match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}
