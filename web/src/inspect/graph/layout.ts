// The page's side of laying a diagram out.

import { wrap } from "comlink";
import { useCallback, useEffect, useState } from "preact/hooks";
import { failureOf } from "../../shared/connect.ts";
import { useTask } from "../../shared/task.ts";
import { linesOf } from "./items.ts";
import type { Arrange, Box, Layout, Tile } from "./layout-worker.ts";
import Script from "./layout-worker.ts?worker";
import type { Outline, Scope } from "./outline.ts";

/** A scope, laid out. `tiles`, `boxes` and `items` are in one order. */
export interface Sheet extends Layout {
  tiles: Tile[];
  items: number[];
  /** Each item's position in those lists. */
  places: Map<number, number>;
}

/** A box, as an SVG `rect` takes it. */
export const rectangleOf = ({ x, y, width, height }: Box) => ({
  x: x - width / 2,
  y: y - height / 2,
  width,
  height,
});

async function layOut(outline: Outline, { boxes: items }: Scope, signal: AbortSignal) {
  if (items.length === 0) throw new Error("This graph is empty.");
  const places = new Map(items.map((item, place) => [item, place]));
  const tiles = items.map((index): Tile => {
    const item = outline.items[index]!;
    return { lines: linesOf(outline, item), sources: item.sources.map((i) => places.get(i)!) };
  });
  const worker = new Script();
  signal.addEventListener("abort", () => worker.terminate());
  try {
    const layout = await Promise.race([wrap<Arrange>(worker)(tiles), failureOf(worker)]);
    return { ...layout, tiles, items, places };
  } catch (error) {
    throw new Error(`Could not draw this graph: ${(error as Error).message}`);
  } finally {
    worker.terminate();
  }
}

const sheets = new WeakMap<Scope, Sheet>();

/** The sheet of a scope once it is ready, and the task that makes it. Each is made only once. */
export function useSheet(outline: Outline, scope: Scope) {
  const [, setLatest] = useState<Sheet>();
  const task = useTask();
  const { start, cancel } = task;
  const draw = useCallback(
    () =>
      start(async (signal) => {
        const sheet = await layOut(outline, scope, signal);
        sheets.set(scope, sheet);
        return () => setLatest(sheet);
      }),
    [outline, scope, start],
  );
  useEffect(() => {
    if (!sheets.has(scope)) draw();
    return cancel;
  }, [scope, draw, cancel]);
  return { sheet: sheets.get(scope), task, draw };
}
