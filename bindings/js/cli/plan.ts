// `heddle inspect --plan`: the steps that a model compiles to, and the fusions that it nearly gets.

import type { NativeStep } from "../engine/native.js";
import { loadOnnx } from "../io/load.js";
import { columns, type Report } from "./command.js";

/** The places where one fusion was not made for one reason. */
interface NearMiss {
  fusion: string;
  reason: string;
  nodes: string[];
}

/** The most frequent come first. */
function group(misses: readonly (readonly [string, string, string])[]): NearMiss[] {
  const groups = new Map<string, NearMiss>();
  for (const [fusion, reason, node] of misses) {
    const key = `${fusion}: ${reason}`;
    if (!groups.has(key)) groups.set(key, { fusion, reason, nodes: [] });
    groups.get(key)!.nodes.push(node);
  }
  return [...groups.values()].sort((a, b) => b.nodes.length - a.nodes.length);
}

/** An If may have dozens of results, so a line has room for only the first two. */
function firstOf(items: readonly string[]): string {
  return items.slice(0, 2).join(", ") + (items.length > 2 ? ` and ${items.length - 2} more` : "");
}

/** A line for each step, with those of its bodies indented below it. */
function stepLines(steps: readonly NativeStep[]): string[] {
  const rows = steps.map(({ op, name, results, view, deferred }) => [
    op + (view ? " (view)" : deferred ? " (deferred)" : ""),
    name,
    firstOf(results),
  ]);
  return columns(rows).flatMap((line, i) => [
    line,
    ...Object.entries(steps[i]!.bodies).flatMap(([name, body]) =>
      [`${name}: ${body.length} step(s)`, ...stepLines(body)].map((inner) => `    ${inner}`),
    ),
  ]);
}

/** Compiles a model for the CPU, as `Session.create` does by default. */
export async function planOf(model: string): Promise<Report> {
  const graph = await loadOnnx(model);
  try {
    const plan = graph.owned.native.graphPlan(graph.owned.handle);
    const nearMisses = group(plan.nearMisses);
    const missLines = nearMisses.flatMap(({ fusion, reason, nodes }) => [
      `  ${fusion}: ${reason}`,
      `    at ${firstOf(nodes)}`,
    ]);
    return {
      data: { steps: plan.steps, nearMisses },
      lines: [
        ...[`Plan: ${plan.steps.length} step(s)`, ...stepLines(plan.steps)],
        ...["Near misses", ...(missLines.length > 0 ? missLines : ["  none"])],
      ],
    };
  } finally {
    graph.dispose();
  }
}
