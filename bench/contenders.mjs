// Who is timed: each engine at each thread count, and Heddle in each of its builds.

import { Failure } from "../scripts/lib/process.mjs";
import { ENGINES } from "./engines/index.mjs";

/** @typedef {import("./engines/index.mjs").Settings} Contender */

/** Stands for the engine of the release that `--against` names. */
export const EARLIER = "earlier";

/**
 * @param {import("./hosts/host.mjs").Host} host
 * @param {import("./run.mjs").Options} options
 * @param {string[]} peers those that could take part
 * @returns {Contender[]}
 */
export function listContenders(host, options, peers) {
  const present = options.peers.filter(
    (peer) => peers.includes(peer) && ENGINES[peer]?.hosts.includes(host.name),
  );
  return options.threads.flatMap((threads) => [
    ...options.builds.map((build) => ({ engine: "heddle", build, threads })),
    ...present.map((engine) => ({ engine, threads })),
    ...(host.earlier && peers.includes(EARLIER) ? [{ engine: EARLIER, threads }] : []),
  ]);
}

/** @param {number} threads */
export const countThreads = (threads) => (threads === 1 ? "1 thread" : `${threads} threads`);

/** @param {{ engine: string, build?: string }} contender */
export function titleOf({ engine, build }) {
  if (engine === EARLIER) return "The earlier Heddle";
  return `${ENGINES[engine]?.title}${build === "baseline" ? " baseline" : ""}`;
}

/**
 * Says whose failure it is, if an action fails.
 * @template T
 * @param {Contender | { title: string, threads: number }} contender
 * @param {string} subject
 * @param {() => Promise<T>} action
 */
export async function onBehalfOf(contender, subject, action) {
  try {
    return await action();
  } catch (error) {
    const title = "title" in contender ? contender.title : titleOf(contender);
    const who = `${title} on ${countThreads(contender.threads)}`;
    const cause = error instanceof Error ? error.message : error;
    throw new Failure(`${who} fails on ${subject}: ${cause}`);
  }
}

/**
 * Unequal thread counts would make a ratio meaningless.
 * @param {Contender} contender
 * @param {number} used
 */
export function checkThreads({ threads }, used) {
  if (used !== threads) throw new Error(`it uses ${countThreads(used)}`);
}
