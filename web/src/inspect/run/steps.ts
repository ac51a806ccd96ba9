// Finds the node that each timed step came from. A step has only that node's name, and the two
// branches of an If often use the same names, as those of a merged decoder do.

import type { ProfileStep } from "heddle";
import { type Outline, pathTo } from "../graph/outline.ts";

/** A step, with its item if that could be found. */
export interface Step extends ProfileStep {
  item: number | undefined;
}

/** The nodes in some scopes, by their names. */
function nodesByName({ items }: Outline, isIncluded: (scope: number) => boolean) {
  const named = new Map<string, number[]>();
  for (const [index, { kind, name, scope }] of items.entries()) {
    if (kind !== "operator" || !isIncluded(scope)) continue;
    if (!named.has(name)) named.set(name, []);
    named.get(name)!.push(index);
  }
  return named;
}

/** The Ifs of the main graph whose branches share names, each with its condition's key. */
export function ambiguousIfs(outline: Outline): [item: number, condition: string][] {
  const { items, values, scopes } = outline;
  const namesIn = (body: number) => nodesByName(outline, (s) => pathTo(outline, s)[1] === body);
  return scopes[0]!.boxes.flatMap((box): [number, string][] => {
    const { title, bodies, inputs } = items[box]!;
    const [first, second] = title === "If" ? bodies.map(namesIn) : [];
    const isAmbiguous = first && [...first.keys()].some((name) => second!.has(name));
    return isAmbiguous ? [[box, values[inputs[0]!]!.key]] : [];
  });
}

/**
 * The one node among some of the same name. If they are in different branches, it is not known which
 * ran, so the answer is the node that holds them all.
 */
function choose(outline: Outline, candidates: number[], op: string): number | undefined {
  const { items, scopes } = outline;
  const [first, ...others] = candidates.map((item) => pathTo(outline, items[item]!.scope));
  if (!first) return undefined;
  if (others.every((path) => path.at(-1) === first.at(-1))) {
    return candidates.find((item) => items[item]!.title === op) ?? candidates[0];
  }
  const owners = (path: number[]) => path.slice(1).map((scope) => scopes[scope]!.owner);
  return owners(first).findLast((owner) => others.every((path) => owners(path).includes(owner)));
}

/** Gives each step its item. `taken` says which way some Ifs went, by their items. */
export function locate(
  outline: Outline,
  steps: readonly ProfileStep[],
  taken: ReadonlyMap<number, boolean>,
): Step[] {
  const { scopes } = outline;
  const hasRun = scopes.map((_, index) =>
    pathTo(outline, index).every((scope) => {
      const way = taken.get(scopes[scope]!.owner ?? -1);
      return way === undefined || way === (scopes[scope]!.name === "then_branch");
    }),
  );
  const named = nodesByName(outline, (scope) => hasRun[scope]!);
  return steps.map((step) => ({
    ...step,
    item: choose(outline, named.get(step.name) ?? [], step.op),
  }));
}

/** A step's item, and the branches and loops that it is inside. */
export function itemsOf(outline: Outline, { item }: Step): number[] {
  if (item === undefined) return [];
  const path = pathTo(outline, outline.items[item]!.scope);
  return [item, ...path.slice(1).map((scope) => outline.scopes[scope]!.owner!)];
}

/** The time of each item that has steps. That of a branch or loop includes all inside it. */
export function timesOf(outline: Outline, steps: readonly Step[]): Map<number, number> {
  const times = new Map<number, number>();
  for (const step of steps) {
    for (const item of itemsOf(outline, step)) times.set(item, (times.get(item) ?? 0) + step.ms);
  }
  return times;
}
