// Markdown to HTML, with GitHub's anchors and the site's colours for code.

import Slugger from "github-slugger";
import MarkdownIt, { type Token } from "markdown-it";
import { createCssVariablesTheme, createHighlighter } from "shiki";
import type { Article } from "./book.ts";

const theme = createCssVariablesTheme({ variablePrefix: "--code-" });
const highlighter = await createHighlighter({
  themes: [theme],
  langs: ["js", "ts", "cpp", "sh", "cmake", "python", "json", "html"],
});

/** A block of code. One in an unknown language is plain text. */
export function highlight(code: string, language: string): string {
  const lang = highlighter.getLoadedLanguages().includes(language) ? language : "text";
  return `<div class="listing">${highlighter.codeToHtml(code.trimEnd(), { lang, theme })}</div>`;
}

const markdown = new MarkdownIt({ html: true });
const { rules } = markdown.renderer;
rules.fence = (tokens, index) => highlight(tokens[index]!.content, tokens[index]!.info.trim());
// A wide table scrolls by itself, and leaves the page as wide as the screen.
rules.table_open = () => '<div class="table" tabindex="0"><table>';
rules.table_close = () => "</table></div>";

const textOf = (tokens: Token[]) => tokens.map(({ content }) => content).join("");

/** Each heading of this level, with the text and the target of the links in the tables below it. */
export function tablesOfLinks(text: string, tag: string) {
  const found: { title: string; links: { title: string; target: string }[] }[] = [];
  const tokens = markdown.parse(text, {});
  for (const [index, token] of tokens.entries()) {
    const inline = tokens[index + 1]?.children ?? [];
    if (token.type === "heading_open" && token.tag === tag) {
      found.push({ title: textOf(inline), links: [] });
    } else if (token.type === "td_open" && inline[0]?.type === "link_open") {
      found.at(-1)?.links.push({ title: textOf(inline), target: `${inline[0].attrGet("href")}` });
    }
  }
  return found;
}

/** Renders a page. `relink` gives the new target of each relative link and image. */
export function render(text: string, relink: (path: string) => string): Article {
  const tokens = markdown.parse(text, {});

  for (const token of tokens.flatMap(({ children }) => children ?? [])) {
    const attribute = token.type === "image" ? "src" : "href";
    const target = `${token.attrGet(attribute) ?? ""}`;
    if (!URL.canParse(target) && /^[^#]/.test(target)) {
      token.attrSet(attribute, target.replace(/^[^#]+/, relink));
    }
  }

  const slugger = new Slugger();
  const headings = tokens.flatMap((token, index) => {
    if (token.type !== "heading_open") return [];
    const title = textOf(tokens[index + 1]!.children ?? []);
    const anchor = slugger.slug(title);
    token.attrSet("id", anchor);
    return { title, anchor, level: Number(token.tag.slice(1)) };
  });

  return {
    title: headings[0]?.title ?? "",
    html: markdown.renderer.render(tokens, markdown.options, {}),
    outline: headings.filter(({ level }) => level === 2 || level === 3),
  };
}
