// The visitor's choice of light or dark, which the demos and the manual share.

import { keep, recall } from "./kept.ts";

const { dataset } = document.documentElement;

/** Applies the choice of an earlier visit. */
export function restoreTheme(): void {
  dataset.theme = recall("theme", "");
}

/** Goes from light to dark or back, and keeps the choice. */
export function switchTheme(): void {
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  keep("theme", dataset.theme);
}
