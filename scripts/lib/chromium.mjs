// Finds the browsers that tests drive.

import { existsSync } from "node:fs";
import { machine } from "node:os";
import { Failure, findProgram } from "./process.mjs";

/** With these, headless Chromium offers an adapter: the GPU if it can, and else SwiftShader. */
export const WEBGPU_FLAGS = ["--enable-unsafe-webgpu", "--enable-gpu"];

/**
 * The path of a browser. Without one this says that its tests are skipped and returns nothing,
 * except in CI, where it fails.
 * @param {string} name
 * @param {string[]} programs what it may be called on PATH
 * @param {string[]} [paths] where else it may be
 */
function findBrowser(name, programs, paths = []) {
  const variable = `HEDDLE_${name.toUpperCase()}`;
  const chosen = process.env[variable];
  if (chosen && !existsSync(chosen)) {
    throw new Failure(`${variable} names ${chosen}, which does not exist.`);
  }
  const found = chosen || findProgram(programs) || paths.find((path) => existsSync(path));
  if (found) return found;

  const advice = `Install it, or set ${variable} to its path.`;
  if (process.env.CI) throw new Failure(`CI needs ${name}, which was not found. ${advice}`);
  console.error(`SKIPPED the tests in ${name}, which was not found. ${advice}`);
  return undefined;
}

/** The path of Chromium or Chrome, if there is one. */
export const findChromium = () =>
  findBrowser("Chromium", ["chromium", "chromium-browser", "google-chrome"]);

/** The path of Firefox, if there is one. */
export const findFirefox = () => findBrowser("Firefox", ["firefox-esr", "firefox"]);

/** The path of WebKitGTK's MiniBrowser, if there is one. Distributions keep it off PATH. */
export function findWebKit() {
  const folders = [`/usr/lib/${machine()}-linux-gnu`, "/usr/libexec", "/usr/lib"];
  return findBrowser(
    "WebKit",
    ["MiniBrowser"],
    folders.map((folder) => `${folder}/webkit2gtk-4.1/MiniBrowser`),
  );
}
