// A whole graph at once, as a map to pick a place from.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { duration } from "../../shared/format.ts";
import { type Cell, inColumns } from "./columns.ts";
import type { Scene } from "./drawing.tsx";
import { classOf } from "./items.ts";

interface Props extends Scene {
  marked: readonly number[];
  onSelect(index: number): void;
}

/** How many of the slowest nodes get a disc, and the radius of the slowest one's. */
const [MOST_DISCS, LARGEST_DISC] = [200, 12];

const outlineOf = ({ x, y, width, height }: Cell) =>
  `M${x - width / 2},${y - height / 2}h${width}v${height}h${-width}z`;

/** One path for each colour, which thousands of boxes need to be quick. */
function Cells({ outline, sheet, matches, times, cells }: Scene & { cells: Cell[] }) {
  const pathOf = (places: number[]) => places.map((place) => outlineOf(cells[place]!)).join("");
  const places = [...cells.keys()];
  const colours = sheet.items.map((item) => classOf(outline.items[item]!));
  const found = places.filter((place) => matches.has(sheet.items[place]!));
  const lines = sheet.edges
    .filter(({ from, to, isFar }) => !isFar && cells[from]!.column === cells[to]!.column)
    .map(({ from, to }) => `M${cells[from]!.x},${cells[from]!.y}L${cells[to]!.x},${cells[to]!.y}`);
  const timeAt = (place: number) => times.get(sheet.items[place]!) ?? 0;
  const slowest = places
    .filter(timeAt)
    .sort((a, b) => timeAt(b) - timeAt(a))
    .slice(0, MOST_DISCS);
  return (
    <>
      <path class="lines" d={lines.join("")} />
      <g class={found.length > 0 ? "cells faded" : "cells"}>
        {Array.from(new Set(colours), (colour) => (
          <path
            key={colour}
            class={colour}
            d={pathOf(places.filter((i) => colours[i] === colour))}
          />
        ))}
      </g>
      {slowest.map((place) => (
        <circle
          key={place}
          class="disc"
          cx={cells[place]!.x}
          cy={cells[place]!.y}
          r={LARGEST_DISC * Math.sqrt(timeAt(place) / timeAt(slowest[0]!))}
        />
      ))}
      <path class="found" d={pathOf(found)} />
    </>
  );
}

/** The overview. The diagram under it keeps the keyboard, so N and P move the ring. */
export function Overview({ outline, sheet, matches, times, marked, onSelect }: Props) {
  const frame = useRef<SVGSVGElement>(null);
  const [cells, setCells] = useState<Cell[]>();
  const [hovered, setHovered] = useState<number>();
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) =>
      setCells(inColumns(sheet, entry!.contentRect.width, entry!.contentRect.height)),
    );
    observer.observe(frame.current!);
    return () => observer.disconnect();
  }, [sheet]);
  const drawn = useMemo(
    () => cells && <Cells {...{ outline, sheet, matches, times, cells }} />,
    [outline, sheet, matches, times, cells],
  );

  function nearest({ clientX, clientY }: MouseEvent): number {
    const { left, top } = frame.current!.getBoundingClientRect();
    const distances = cells!.map(({ x, y }) => Math.hypot(left + x - clientX, top + y - clientY));
    return sheet.items[distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))]!;
  }

  function caption(): string {
    if (hovered === undefined) {
      const discs = times.size > 0 ? " Discs show where the time went." : "";
      return `Read down each column. Pick a place to go there.${discs}`;
    }
    const { title, name } = outline.items[hovered]!;
    const time = times.has(hovered) && duration(times.get(hovered)!);
    return [title, name !== title && name, time].filter(Boolean).join(" · ");
  }

  const rings = [...marked, hovered].flatMap((item) => cells?.[sheet.places.get(item!)!] ?? []);
  return (
    <div class="overview">
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: the diagram takes the keys */}
      <svg
        ref={frame}
        role="img"
        aria-label="The whole graph"
        onMouseMove={(event) => cells && setHovered(nearest(event))}
        onMouseLeave={() => setHovered(undefined)}
        onClick={(event) => cells && onSelect(nearest(event))}
      >
        {drawn}
        {rings.map(({ x, y, width }, index) => (
          <circle key={index} class="ring" cx={x} cy={y} r={width / 2 + 5} />
        ))}
      </svg>
      <p>{caption()}</p>
    </div>
  );
}
