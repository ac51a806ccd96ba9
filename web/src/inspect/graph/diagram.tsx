// A graph to pan, zoom and pick from, by pointer or by keyboard.

import { Map as MapIcon, Minus, Plus } from "lucide-preact";
import type { Ref } from "preact";
import { useImperativeHandle, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Camera } from "./camera.ts";
import { cornerOf, Drawing, type Scene } from "./drawing.tsx";
import { rectangleOf } from "./layout.ts";
import { Overview } from "./overview.tsx";

interface Props extends Scene {
  /** The items to mark: the one that is picked, or the readers of a weight. */
  marked: readonly number[];
  onSelect(index: number): void;
  /** Is to open an item's first branch, or its body. */
  onEnter(index: number): void;
  /** Is to go to the graph around this one. */
  onLeave(): void;
  /** Gets the element that takes keys. */
  keysRef: Ref<HTMLElement>;
}

const ZOOM_STEP = 1.4;

function Highlight({ outline, sheet, marked }: Pick<Props, "outline" | "sheet" | "marked">) {
  const places = marked.flatMap((item) => sheet.places.get(item) ?? []);
  const [only] = places.length === 1 ? places : [];
  const touching = sheet.edges.filter(({ from, to }) => from === only || to === only);
  return (
    <g class="highlight">
      <path d={touching.map(({ path }) => path).join("")} />
      {places.map((place) => (
        <rect
          key={place}
          {...rectangleOf(sheet.boxes[place]!)}
          rx={cornerOf(outline, sheet.items[place]!)}
        />
      ))}
    </g>
  );
}

function itemAt({ target }: Event): number | undefined {
  const index = (target as Element).closest<SVGElement>(".node")?.dataset.index;
  return index === undefined ? undefined : Number(index);
}

/** The diagram of one sheet. Another sheet needs another key. */
export function Diagram({ marked, onSelect, onEnter, onLeave, keysRef, ...scene }: Props) {
  const { outline, sheet, matches, times } = scene;
  const frame = useRef<HTMLDivElement>(null);
  const moving = useRef<SVGGElement>(null);
  const camera = useRef<Camera>(null);
  const [top, setTop] = useState(0);
  const [bottom, setBottom] = useState(0);
  const [showsAll, setShowsAll] = useState(false);
  useImperativeHandle(keysRef, () => frame.current!, []);

  useLayoutEffect(() => {
    camera.current = new Camera(frame.current!, sheet, (transform, from, to) => {
      moving.current!.setAttribute("transform", transform);
      setTop(from);
      setBottom(to);
    });
    return () => camera.current!.dispose();
  }, [sheet]);

  const current = marked.map((item) => sheet.places.get(item)).find((each) => each !== undefined);
  // What is picked comes into view, also when it is picked a second time.
  useLayoutEffect(() => {
    if (current !== undefined) camera.current!.reveal(sheet.boxes[current]!);
  }, [sheet, marked]);

  const drawing = useMemo(
    () => <Drawing {...{ outline, sheet, matches, times, top, bottom }} />,
    [outline, sheet, matches, times, top, bottom],
  );

  const step = (by: number) =>
    onSelect(sheet.items.at(current === undefined ? 0 : (current + by) % sheet.items.length)!);
  function zoomBy(factor: number) {
    if (showsAll) setShowsAll(false);
    else camera.current!.zoomBy(factor);
  }
  const keys: Record<string, () => void> = {
    arrowleft: () => camera.current!.pan(-1, 0),
    arrowright: () => camera.current!.pan(1, 0),
    arrowup: () => camera.current!.pan(0, -1),
    arrowdown: () => camera.current!.pan(0, 1),
    "+": () => zoomBy(ZOOM_STEP),
    "=": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    0: () => setShowsAll(!showsAll),
    n: () => step(1),
    p: () => step(-1),
    enter: () => current !== undefined && onEnter(sheet.items[current]!),
    backspace: onLeave,
  };

  return (
    <>
      <div
        ref={frame}
        class="diagram"
        role="application"
        aria-label="Graph"
        aria-describedby="diagram-keys"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes keys
        tabIndex={0}
        onKeyDown={(event) => {
          const action = keys[event.key.toLowerCase()];
          if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
          event.preventDefault();
          action();
        }}
        onClick={(event) => {
          const index = itemAt(event);
          if (index !== undefined) (event.detail === 2 ? onEnter : onSelect)(index);
        }}
      >
        <svg aria-hidden="true">
          <g ref={moving}>
            {drawing}
            <Highlight outline={outline} sheet={sheet} marked={marked} />
          </g>
        </svg>
      </div>
      {showsAll && (
        <Overview
          {...scene}
          marked={marked}
          onSelect={(index) => {
            setShowsAll(false);
            onSelect(index);
          }}
        />
      )}
      <div class="zoom">
        <button
          type="button"
          class="icon"
          aria-label="Overview"
          title="Overview"
          aria-pressed={showsAll}
          onClick={keys[0]}
        >
          <MapIcon />
        </button>
        <button type="button" class="icon" aria-label="Zoom in" onClick={keys["+"]}>
          <Plus />
        </button>
        <button type="button" class="icon" aria-label="Zoom out" onClick={keys["-"]}>
          <Minus />
        </button>
      </div>
    </>
  );
}
