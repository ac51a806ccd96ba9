// Places the boxes of a diagram. That takes seconds for a large graph, so it has its own worker.

import { Graph, layout } from "@dagrejs/dagre";
import { expose } from "comlink";

/** A box to place: its two lines of text, and the positions of the earlier boxes that it reads. */
export interface Tile {
  lines: [string, string];
  sources: number[];
}

interface Point {
  x: number;
  y: number;
}

/** A box's centre and size. */
export interface Box extends Point {
  width: number;
  height: number;
}

/** A line from one box to another. */
export interface Edge {
  from: number;
  to: number;
  /** It is long, and goes straight to its end, not around the boxes between. */
  isFar: boolean;
  path: string;
  /** For one that is many screens long: its two ends, which are drawn in its place. */
  stubs?: string;
}

/** Where everything is. The boxes are in the order of their tiles. */
export interface Layout {
  left: number;
  width: number;
  height: number;
  boxes: Box[];
  edges: Edge[];
}

/** An edge, with the places where it passes rows of boxes once dagre has routed it. */
interface Link extends Pick<Edge, "from" | "to"> {
  route?: Point[];
}

/** An edge costs dagre a node for each row that it passes, so longer ones are left out. */
const MOST_ROWS = 32;
/** Dagre recurses along paths, and is worse than linear, so it gets a large graph in sections. */
const MOST_TILES = 160;
const BOX_HEIGHT = 44;
const ROW_GAP = 30;
/** A mask that every layer reads would otherwise draw a curtain of lines over the whole graph. */
const LONGEST_FAR_EDGE = 1500;

/** The links to route. That to a box's nearest reader is among them, to hold the box in place. */
function shortLinks(links: Link[]): Link[] {
  const rows: number[] = [];
  const nearest: number[] = [];
  for (const { from, to } of links) rows[to] = Math.max(rows[to] ?? 0, (rows[from] ?? 0) + 1);
  for (const { from, to } of links) nearest[from] = Math.min(nearest[from] ?? Infinity, rows[to]!);
  return links.filter(({ from, to }) => rows[to]! - nearest[from]! <= MOST_ROWS);
}

/** Where each section ends: at a place that few links cross. */
function sectionEnds(count: number, links: Link[]): number[] {
  const crossings = new Array<number>(count + 1).fill(0);
  for (const { from, to } of links) {
    crossings[from + 1]!++;
    crossings[to + 1]!--;
  }
  for (let place = 1; place < count; place++) crossings[place]! += crossings[place - 1]!;

  const ends: number[] = [];
  for (let start = 0; count - start > MOST_TILES; start = ends.at(-1)!) {
    const earliest = start + MOST_TILES / 2;
    const choices = crossings.slice(earliest, start + MOST_TILES);
    ends.push(earliest + choices.lastIndexOf(Math.min(...choices)));
  }
  return [...ends, count];
}

/** Adds the boxes of the tiles up to `end`, from `top` down. Gives the section's bottom. */
function placeSection(
  tiles: Tile[],
  links: Link[],
  boxes: Box[],
  end: number,
  top: number,
): number {
  const start = boxes.length;
  const graph = new Graph().setGraph({ ranksep: ROW_GAP, nodesep: 20, edgesep: 12 });
  for (let index = start; index < end; index++) {
    const [title, shape] = tiles[index]!.lines;
    const width = Math.max(88, 28 + 7.6 * title.length, 28 + 6.1 * shape.length);
    graph.setNode(`${index}`, { width, height: BOX_HEIGHT });
  }
  const arriving = links.filter(({ to }) => to >= start && to < end);
  const inner = arriving.filter(({ from }) => from >= start);
  for (const { from, to } of inner) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);

  // The section hangs straight below the box that it goes on from.
  const joint = arriving.find(({ from }) => from === start - 1);
  const shift = joint ? boxes[joint.from]!.x - graph.node(`${joint.to}`).x : 0;
  const moved = ({ x, y }: Point) => ({ x: x + shift, y: y + top });
  for (let index = start; index < end; index++) {
    const box: Box = graph.node(`${index}`);
    boxes.push({ ...moved(box), width: box.width, height: box.height });
  }
  for (const link of inner) {
    // Between its ends, an edge's points lie in a gap and in a row by turns.
    const points: Point[] = graph.edge(`${link.from}`, `${link.to}`).points.slice(1, -1);
    link.route = points.filter((_, index) => index % 2 === 1).map(moved);
  }
  return top + graph.graph().height;
}

/** A curve that passes downwards through each point. */
function curve(points: Point[]): string {
  const segments = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x},${y}`;
    const middle = (last.y + y) / 2;
    return `C${last.x},${middle} ${x},${middle} ${x},${y}`;
  });
  return segments.join("");
}

function edgeOf({ from, to, route }: Link, boxes: Box[]): Edge {
  const [start, end] = [boxes[from]!, boxes[to]!];
  const sides = [start, ...(route ?? []), end].flatMap(({ x, y }) => [
    { x, y: y - BOX_HEIGHT / 2 },
    { x, y: y + BOX_HEIGHT / 2 },
  ]);
  const isFar = !route && end.y - start.y > 2 * (BOX_HEIGHT + ROW_GAP);
  const edge = { from, to, isFar, path: curve(sides.slice(1, -1)) };
  if (!isFar || end.y - start.y < LONGEST_FAR_EDGE) return edge;
  const stub = ({ x, y, width }: Box, down: number) =>
    `M${x - width / 4},${y + (down * BOX_HEIGHT) / 2}l-14,${down * 20}`;
  return { ...edge, stubs: stub(start, 1) + stub(end, -1) };
}

function arrange(tiles: Tile[]): Layout {
  const links = tiles.flatMap(({ sources }, to) => sources.map((from): Link => ({ from, to })));
  const routed = shortLinks(links);
  const boxes: Box[] = [];
  let bottom = -ROW_GAP;
  for (const end of sectionEnds(tiles.length, routed)) {
    bottom = placeSection(tiles, routed, boxes, end, bottom + ROW_GAP);
  }
  const left = boxes.reduce((least, { x, width }) => Math.min(least, x - width / 2), Infinity);
  const right = boxes.reduce((most, { x, width }) => Math.max(most, x + width / 2), -Infinity);
  const edges = links.map((link) => edgeOf(link, boxes));
  return { left, width: right - left, height: bottom, boxes, edges };
}

expose(arrange);

/** What the page can call. */
export type Arrange = typeof arrange;
