import { useLayoutEffect, useRef } from "preact/hooks";

/** Values from 0 to 1, row by row. */
export interface Pixels {
  width: number;
  values: ArrayLike<number>;
}

/** One channel as an image. The values are its opacity, so that CSS gives it its ground. */
export function Picture({ label, pixels }: { label: string; pixels: Pixels }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, values } = pixels;
  const height = values.length / width;
  useLayoutEffect(() => {
    const image = new ImageData(width, height);
    image.data.fill(255);
    for (let i = 0; i < values.length; i++) image.data[4 * i + 3] = 255 * values[i]!;
    canvas.current!.getContext("2d")!.putImageData(image, 0, 0);
  }, [width, height, values]);
  return (
    <canvas
      ref={canvas}
      class="picture"
      width={width}
      height={height}
      role="img"
      aria-label={label}
    />
  );
}
