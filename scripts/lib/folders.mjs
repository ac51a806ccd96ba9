// Checks that each folder is short enough for its listing to show its parts.

import { posix } from "node:path";
import { Failure } from "./process.mjs";

const MOST_FILES = 30;

/** @param {string[]} files source files, relative to the root */
export function checkFolders(files) {
  // A header counts as one with its .cpp.
  const units = new Set(files.map((file) => file.replace(/\.h$/, ".cpp")));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const folder of Array.from(units, posix.dirname)) {
    counts.set(folder, (counts.get(folder) ?? 0) + 1);
  }
  const complaints = [...counts]
    .filter(([, count]) => count > MOST_FILES)
    .map(([folder, count]) => `${folder} has ${count} source files; the most is ${MOST_FILES}`);
  if (complaints.length > 0) throw new Failure(complaints.join("\n"));
}
