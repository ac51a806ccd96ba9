// Where a digit is drawn, with a pointer or with the keyboard.

import { useState } from "preact/hooks";
import { type Point, pathOf, type Stroke } from "./strokes.ts";

const SIZE = 100;
const KEY_STEP = 8;
const ARROWS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface Props {
  strokes: readonly Stroke[];
  onChange(edit: (strokes: readonly Stroke[]) => readonly Stroke[]): void;
}

const clamp = (value: number) => Math.min(SIZE, Math.max(0, value));

function placeOf(event: PointerEvent): Point {
  const { left, top, width, height } = (event.currentTarget as Element).getBoundingClientRect();
  return [
    clamp((SIZE * (event.clientX - left)) / width),
    clamp((SIZE * (event.clientY - top)) / height),
  ];
}

/** A square of paper. */
export function Pad({ strokes, onChange }: Props) {
  const [pen, setPen] = useState<{ at: Point; isDown: boolean }>({ at: [34, 18], isDown: false });
  const begin = (point: Point) => onChange((old) => [...old, [point]]);
  const extend = (point: Point) =>
    onChange((old) => [...old.slice(0, -1), [...(old.at(-1) ?? []), point]]);

  function onKeyDown(event: KeyboardEvent) {
    const arrow = ARROWS[event.key];
    if (arrow) {
      const [x, y] = pen.at;
      const at: Point = [clamp(x + KEY_STEP * arrow[0]), clamp(y + KEY_STEP * arrow[1])];
      setPen({ ...pen, at });
      if (pen.isDown) extend(at);
    } else if (event.key === " ") {
      setPen({ ...pen, isDown: !pen.isDown });
      if (!pen.isDown) begin(pen.at);
    } else if (event.key === "Delete" || event.key === "Backspace") {
      setPen({ ...pen, isDown: false });
      onChange(() => []);
    } else {
      return;
    }
    event.preventDefault();
  }

  return (
    <div
      class="pad"
      role="application"
      aria-label="Drawing pad"
      aria-describedby="pad-keys"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes keys
      tabIndex={0}
      onKeyDown={onKeyDown}
      onPointerDown={(event) => {
        // A second finger or a palm would join its points to the pen's.
        if (!event.isPrimary || event.button !== 0) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        begin(placeOf(event));
      }}
      // After a quick stroke Chromium starts a fling, though nothing scrolls, and takes the next tap
      // anywhere as the one that stops it. A touch that is consumed starts none.
      onTouchMove={(event) => event.preventDefault()}
      onPointerMove={(event) => {
        if (event.currentTarget.hasPointerCapture(event.pointerId)) extend(placeOf(event));
      }}
    >
      <svg viewBox={`0 0 ${SIZE} ${SIZE}`} aria-hidden="true">
        {strokes.length === 0 && (
          <text x={SIZE / 2} y={SIZE / 2}>
            Draw a digit here
          </text>
        )}
        <path d={pathOf(strokes)} />
        <circle cx={pen.at[0]} cy={pen.at[1]} r="3" data-down={pen.isDown} />
      </svg>
    </div>
  );
}
