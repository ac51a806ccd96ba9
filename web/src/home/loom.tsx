import { useLayoutEffect, useRef } from "preact/hooks";
import { DYES, THREADS } from "./cloth.ts";

/** The canvas's pixels from one thread to the next. */
const PITCH = 24;
const GAP = 3;

/** Draws a plain weave, with the warp and the weft on top by turns. */
function draw(context: CanvasRenderingContext2D, dyes: readonly number[]) {
  context.reset();
  dyes.forEach((dye, index) => {
    const [column, row] = [index % THREADS, Math.floor(index / THREADS)];
    const [insetX, insetY] = (column + row) % 2 === 0 ? [GAP, -1] : [-1, GAP];
    const [x, y] = [column * PITCH + insetX, row * PITCH + insetY];
    context.fillStyle = DYES[dye]!;
    context.beginPath();
    context.roundRect(x, y, PITCH - 2 * insetX, PITCH - 2 * insetY, 6);
    context.fill();
  });
}

const UNDYED = new Array<number>(THREADS ** 2).fill(0);

/** A cloth with a dye at each crossing. */
export function Loom({ dyes = UNDYED }: { dyes: readonly number[] | undefined }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => draw(canvas.current!.getContext("2d")!, dyes), [dyes]);
  const size = THREADS * PITCH;
  const label = "A woven pattern, as a network has learned it so far";
  return <canvas ref={canvas} width={size} height={size} role="img" aria-label={label} />;
}
