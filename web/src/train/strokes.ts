// Turns a drawing into an image like those of the data set. There each digit was scaled to fill the
// height of a 32 × 32 bitmap, and the ink in each block of 4 × 4 was counted.

/** A place, with y downwards. */
export type Point = readonly [x: number, y: number];

/** Where the pen went, from touching the paper to leaving it. */
export type Stroke = readonly Point[];

/** The pixels along each side of an image. */
export const SIDE = 8;

const BLOCK = 4;
const BITMAP = SIDE * BLOCK;
/** The usual width of a digit in the data set's bitmaps, and that of its lines. */
const DIGIT_WIDTH = 21;
const PEN = 5.5;
/** A narrow digit is widened by no more than this, or a 1 would be all wobble. */
const MOST_STRETCH = 1.4;

function extent(values: number[]): { middle: number; size: number } {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return { middle: (low + high) / 2, size: Math.max(high - low, Number.EPSILON) };
}

/** Centres a drawing in the bitmap, at the size of the data set's digits. */
function fit(strokes: readonly Stroke[]): Stroke[] {
  const points = strokes.flat();
  const [across, down] = [extent(points.map(([x]) => x)), extent(points.map(([, y]) => y))];
  const scaleY = (BITMAP - PEN) / Math.max(down.size, across.size / 2);
  const scaleX = Math.min((DIGIT_WIDTH - PEN) / across.size, scaleY * MOST_STRETCH);
  return strokes.map((stroke) =>
    stroke.map(([x, y]) => [
      BITMAP / 2 + (x - across.middle) * scaleX,
      BITMAP / 2 + (y - down.middle) * scaleY,
    ]),
  );
}

/** An SVG path through the strokes. One of a single point is a dot. */
export function pathOf(strokes: readonly Stroke[]): string {
  return strokes.map((stroke) => `M${stroke[0]}L${stroke.join(" ")}`).join("");
}

/** The 8 × 8 image of a drawing that is not empty, from 0 to 1. */
export function rasterize(strokes: readonly Stroke[]): Float32Array {
  const context = new OffscreenCanvas(BITMAP, BITMAP).getContext("2d", {
    willReadFrequently: true,
  })!;
  Object.assign(context, { lineWidth: PEN, lineCap: "round", lineJoin: "round" });
  context.stroke(new Path2D(pathOf(fit(strokes))));
  const { data } = context.getImageData(0, 0, BITMAP, BITMAP);

  const image = new Float32Array(SIDE * SIDE);
  for (let y = 0; y < BITMAP; y++) {
    for (let x = 0; x < BITMAP; x++) {
      const opacity = data[4 * (y * BITMAP + x) + 3]! / 255;
      image[Math.floor(y / BLOCK) * SIDE + Math.floor(x / BLOCK)]! += opacity / BLOCK ** 2;
    }
  }
  return image;
}
