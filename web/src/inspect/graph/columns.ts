// Fits a whole diagram in a frame. A deep network is a ribbon, which would shrink to a hair, so it is
// cut into lengths that stand side by side, like a newspaper's columns.

import type { Box, Layout } from "./layout-worker.ts";

/** A box in the frame's pixels, and the column that it is in. */
export interface Cell extends Box {
  column: number;
}

const GUTTER = 8;
const MOST_COLUMNS = 64;
const LEAST_SIDE = 1.5;
const MOST_STRETCH = 1.5;

/** The column of each box, and how far each column's boxes reach to the left and to the right. */
function cut({ boxes, height }: Layout, count: number) {
  const spans = Array.from({ length: count }, () => ({ left: Infinity, right: -Infinity }));
  const columns = boxes.map(({ x, y, width }) => {
    const column = Math.floor((y / height) * count);
    const span = spans[column]!;
    span.left = Math.min(span.left, x - width / 2);
    span.right = Math.max(span.right, x + width / 2);
    return column;
  });
  const widths = spans.map(({ left, right }) => Math.max(0, right - left));
  return { columns, spans, widths, total: widths.reduce((sum, width) => sum + width) };
}

/** Where each box goes, with the number of columns that makes the boxes largest. */
export function inColumns(layout: Layout, width: number, height: number): Cell[] {
  // A box at a column's end sticks out by half its height.
  const overhang = layout.boxes[0]!.height;
  const scaleFor = (count: number) =>
    Math.min(
      1,
      (width - GUTTER * (count - 1)) / cut(layout, count).total,
      height / (layout.height / count + overhang),
    );
  const scales = Array.from({ length: MOST_COLUMNS }, (_, i) => scaleFor(i + 1));
  const scale = Math.max(...scales);
  const count = scales.indexOf(scale) + 1;

  const { columns, spans, widths, total } = cut(layout, count);
  const length = layout.height / count;
  // Rows spread out into some of the height that is left.
  const stretch = Math.min(1, MOST_STRETCH * scale, height / (length + overhang));
  const top = (height - stretch * length) / 2;
  let next = (width - scale * total - GUTTER * (count - 1)) / 2;
  const lefts = widths.map((each) => {
    const left = next;
    next += scale * each + GUTTER;
    return left;
  });
  return layout.boxes.map((box, place) => {
    const column = columns[place]!;
    return {
      column,
      x: lefts[column]! + scale * (box.x - spans[column]!.left),
      y: top + stretch * (box.y - column * length),
      width: Math.max(LEAST_SIDE, scale * box.width),
      height: Math.max(LEAST_SIDE, stretch * box.height),
    };
  });
}
