// A graph to pan, zoom and pick from, by pointer or by keyboard.

import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import { Maximize, Minus, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { familyOf, linesOf } from "./items.ts";
import type { Box, Layout } from "./layout-worker.ts";
import type { Item } from "./outline.ts";

interface Props {
  items: Item[];
  layout: Layout;
  selected: number | undefined;
  onSelect(index: number): void;
}

const PER_FRAME = 200;
const MARGIN = 24;
const PAN_STEP = 80;
const ZOOM_STEP = 1.4;
const READABLE_SCALE = 0.85;

const rectangleOf = ({ x, y, width, height }: Box) => ({
  x: x - width / 2,
  y: y - height / 2,
  width,
  height,
});

/** Adds its children a few at a time, since thousands at once would hold the page up. */
function Gradually({ children }: { children: VNode[] }) {
  const [count, setCount] = useState(PER_FRAME);
  useEffect(() => {
    if (count < children.length) setCount(count + PER_FRAME);
  }, [count, children]);
  return <g>{children.slice(0, count)}</g>;
}

function Drawing({ items, layout }: Pick<Props, "items" | "layout">) {
  return (
    <>
      <Gradually>
        {layout.edges.map(({ path, isFar }, index) => (
          <path key={index} class={isFar ? "edge far" : "edge"} d={path} />
        ))}
      </Gradually>
      <Gradually>
        {items.map((item, index) => {
          const box = layout.boxes[index]!;
          const [title, shape] = linesOf(item);
          const family = item.kind === "operator" ? familyOf(item.title) : "port";
          return (
            <g key={index} class={`node ${family}`} data-index={index}>
              <rect {...rectangleOf(box)} rx={family === "port" ? box.height / 2 : 8} />
              <text x={box.x} y={box.y - 2}>
                {title}
              </text>
              <text class="shape" x={box.x} y={box.y + 13}>
                {shape}
              </text>
            </g>
          );
        })}
      </Gradually>
    </>
  );
}

/** The diagram. Panning changes one attribute, and picking draws only the highlight. */
export function Diagram({ items, layout, selected, onSelect }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const scene = useRef<SVGGElement>(null);
  const drawing = useMemo(() => <Drawing items={items} layout={layout} />, [items, layout]);
  const camera = useMemo(
    () =>
      zoom<HTMLDivElement, unknown>()
        .scaleExtent([0.001, 3])
        .clickDistance(4)
        // The wheel scrolls the page past a diagram that is not in use. A pinch comes with Control.
        .filter(function (event: MouseEvent) {
          if (event.type !== "wheel") return !event.button;
          return event.ctrlKey || this === document.activeElement;
        })
        .on("zoom", ({ transform }: D3ZoomEvent<HTMLDivElement, unknown>) => {
          scene.current!.setAttribute("transform", `${transform}`);
        }),
    [],
  );
  const view = () => select(frame.current!);
  const zoomBy = (factor: number) => camera.scaleBy(view(), factor);

  function panBy(right: number, down: number) {
    const { k } = zoomTransform(frame.current!);
    camera.translateBy(view(), (-right * PAN_STEP) / k, (-down * PAN_STEP) / k);
  }

  function showAll() {
    const { clientWidth, clientHeight } = frame.current!;
    const [across, down] = [clientWidth - 2 * MARGIN, clientHeight - 2 * MARGIN];
    camera.scaleTo(view(), Math.min(1, across / layout.width, down / layout.height));
    camera.translateTo(view(), layout.left + layout.width / 2, layout.height / 2);
  }

  useLayoutEffect(() => {
    const element = frame.current!;
    const { clientWidth } = element;
    const fits = READABLE_SCALE * layout.width < clientWidth;
    const first = layout.boxes[0]!;
    const start = zoomIdentity
      .translate(clientWidth / 2, MARGIN)
      .scale(READABLE_SCALE)
      .translate(fits ? -layout.left - layout.width / 2 : -first.x, first.height / 2 - first.y);
    select(element).call(camera).call(camera.transform, start);

    // What is in the middle stays there when the window changes its width.
    let width = clientWidth;
    const observer = new ResizeObserver(() => {
      const shift = (element.clientWidth - width) / 2;
      width = element.clientWidth;
      camera.translateBy(select(element), shift / zoomTransform(element).k, 0);
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [camera, layout]);

  // What is picked from elsewhere comes into view.
  useLayoutEffect(() => {
    if (selected === undefined) return;
    const element = frame.current!;
    const box = layout.boxes[selected]!;
    const transform = zoomTransform(element);
    const [x, y] = transform.apply([box.x, box.y]);
    const isInside = (place: number, size: number) => place > MARGIN && place < size - MARGIN;
    const isTiny = transform.k < READABLE_SCALE / 2;
    if (isInside(x, element.clientWidth) && isInside(y, element.clientHeight) && !isTiny) return;
    if (isTiny) camera.scaleTo(select(element), READABLE_SCALE);
    camera.translateTo(select(element), box.x, box.y);
  }, [camera, layout, selected]);

  const step = (by: number) =>
    onSelect(selected === undefined ? 0 : (selected + by + items.length) % items.length);
  const keys: Record<string, () => void> = {
    ArrowLeft: () => panBy(-1, 0),
    ArrowRight: () => panBy(1, 0),
    ArrowUp: () => panBy(0, -1),
    ArrowDown: () => panBy(0, 1),
    "+": () => zoomBy(ZOOM_STEP),
    "=": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    0: showAll,
    n: () => step(1),
    p: () => step(-1),
  };

  const touching = layout.edges.filter(({ from, to }) => from === selected || to === selected);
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
          const action = keys[event.key] ?? keys[event.key.toLowerCase()];
          if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
          event.preventDefault();
          action();
        }}
        onClick={({ target }) => {
          const index = (target as Element).closest<SVGElement>(".node")?.dataset.index;
          if (index) onSelect(Number(index));
        }}
      >
        <svg aria-hidden="true">
          <g ref={scene}>
            {drawing}
            {selected !== undefined && (
              <g class="highlight">
                <path d={touching.map(({ path }) => path).join("")} />
                <rect
                  {...rectangleOf(layout.boxes[selected]!)}
                  rx={items[selected]!.kind === "operator" ? 8 : 22}
                />
              </g>
            )}
          </g>
        </svg>
      </div>
      <div class="zoom">
        <button type="button" class="icon" aria-label="Zoom in" onClick={keys["+"]}>
          <Plus />
        </button>
        <button type="button" class="icon" aria-label="Zoom out" onClick={keys["-"]}>
          <Minus />
        </button>
        <button type="button" class="icon" aria-label="Show the whole graph" onClick={showAll}>
          <Maximize />
        </button>
      </div>
    </>
  );
}
