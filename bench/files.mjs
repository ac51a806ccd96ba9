// A model's folder, in Node and in a page.

import { parseRecording } from "../tests/models/compare.mjs";
import { modelNamed } from "./models.mjs";

/** @typedef {import("./engines/index.mjs").Files} Files */

/**
 * @param {string} folder a path in Node, or a URL in a page
 * @returns {Promise<Files>}
 */
export async function openFolder(folder) {
  const locate = (/** @type {string} */ name) => `${folder}/${name}`;
  if (/^https?:/.test(folder)) {
    const read = async (/** @type {string} */ name) => {
      const response = await fetch(locate(name));
      return response.ok ? new Uint8Array(await response.arrayBuffer()) : undefined;
    };
    return { locate, read };
  }
  const { existsSync, readFileSync } = await import("node:fs");
  return {
    locate,
    read: async (name) => (existsSync(locate(name)) ? readFileSync(locate(name)) : undefined),
  };
}

/** @param {string} folder */
export async function readRecording(folder) {
  const files = await openFolder(folder);
  /** @type {import("./workload.mjs").Recording} */
  const recording = parseRecording(new TextDecoder().decode(await files.read("recording.json")));
  return { files, recording };
}

/**
 * @param {string} modelsFolder
 * @param {string} name a key of MODELS or of TREE_RACES
 */
export async function openModel(modelsFolder, name) {
  const { files, recording } = await readRecording(`${modelsFolder}/${name.split(":")[0]}`);
  return { files, workload: modelNamed(name).plan(recording) };
}
