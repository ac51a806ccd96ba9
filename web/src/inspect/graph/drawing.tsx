// The boxes and edges of a diagram.

import { duration } from "../../shared/format.ts";
import { classOf } from "./items.ts";
import { rectangleOf, type Sheet } from "./layout.ts";
import type { Outline } from "./outline.ts";

/** What the diagram and the overview both show. */
export interface Scene {
  outline: Outline;
  sheet: Sheet;
  /** The items that a search found. */
  matches: ReadonlySet<number>;
  /** The milliseconds that items took in the last run. */
  times: ReadonlyMap<number, number>;
}

/** The radius of a box's corners. Inputs and outputs are round. */
export const cornerOf = (outline: Outline, item: number) =>
  outline.items[item]!.kind === "operator" ? 8 : 22;

function Node({ outline, sheet, matches, times, place }: Scene & { place: number }) {
  const [index, box] = [sheet.items[place]!, sheet.boxes[place]!];
  const item = outline.items[index]!;
  const [title, caption] = sheet.tiles[place]!.lines;
  const frame = { ...rectangleOf(box), rx: cornerOf(outline, index) };
  const time = times.get(index);
  return (
    <g class={`node ${classOf(item)} ${item.kind}`} data-index={index}>
      <title>{item.name}</title>
      {matches.has(index) && <rect class="match" {...frame} />}
      {item.bodies.length > 0 && <rect class="under" {...frame} />}
      <rect class="box" {...frame} />
      <text class="title" x={box.x} y={caption ? box.y - 2 : box.y + 4}>
        {title}
      </text>
      <text class="caption" x={box.x} y={box.y + 13}>
        {caption}
      </text>
      {time !== undefined && (
        <text class="time" x={box.x + 12} y={frame.y - 5}>
          {duration(time)}
        </text>
      )}
    </g>
  );
}

/** Draws only what lies between two heights, so that a graph of any length is quick to show. */
export function Drawing({ top, bottom, ...scene }: Scene & { top: number; bottom: number }) {
  const { boxes, edges } = scene.sheet;
  const isShown = (from: number, to = from) => boxes[from]!.y < bottom && boxes[to]!.y > top;
  return (
    <>
      <g>
        {edges
          .filter(({ from, to }) => isShown(from, to))
          .map(({ from, to, path, stubs, isFar }) => (
            <path
              key={`${from} ${to}`}
              class={stubs ? "edge stubs" : isFar ? "edge far" : "edge"}
              d={stubs ?? path}
            />
          ))}
      </g>
      <g>
        {[...boxes.keys()]
          .filter((place) => isShown(place))
          .map((place) => (
            <Node key={place} place={place} {...scene} />
          ))}
      </g>
    </>
  );
}
