// Resampling.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {(sketch: import("../sketch.mjs").Sketch) => import("heddle").Value} Operand
 */

/** @type {Operand} */
const features = (s) => s.floats([1, 32, s.long(60), s.about(60)]);
/** @type {Operand} */
const planes = (s) => s.floats([1, 3, s.long(480), s.about(640)]);
/** @type {Operand} */
const pixels = (s) => s.floats([1, s.long(240), s.about(320), 3]);
/** @type {Operand} */
const photograph = (s) => s.bytes([1, s.long(720), s.about(1280), 3]);

/** @type {(operand: Operand, scales: number[], mode: string, antialias?: number) => Cases[string]} */
const resize = (operand, scales, mode, antialias) => (s) => {
  const x = operand(s);
  // onnxruntime-web rounds interpolated bytes down, and Heddle to the nearest.
  if (x.dtype === "uint8" && mode !== "nearest") s.tolerance = 1.5 / 200;
  const sizes = scales.map((scale, axis) => Math.round(scale * Number(x.shape?.[axis])));
  const floor = { coordinate_transformation_mode: "asymmetric", nearest_mode: "floor" };
  const attributes = { mode, antialias, ...(mode === "nearest" && floor) };
  return s.op("Resize", [x, null, null, s.ints(sizes)], attributes);
};

/** @type {(channels: number, side: number, attributes: import("heddle").Attributes) => Cases[string]} */
const gridSample = (channels, side, attributes) => (s) => {
  const [height, width] = [s.long(side), s.about(side)];
  // A flow field: each point lies near its own pixel, and some outside the image.
  const grid = s.fed("float32", [1, height, width, 2], (i) => {
    const place = i % 2 === 0 ? ((i / 2) % width) / width : i / 2 / width / height;
    return 2 * place - 1 + 0.05 * (s.random() - 0.5);
  });
  return s.op("GridSample", [s.floats([1, channels, height, width]), grid], attributes);
};

/** @type {Cases} */
export const images = {
  "Resize of features, nearest": resize(features, [1, 1, 2, 2], "nearest"),
  "Resize of features, linear": resize(features, [1, 1, 2, 2], "linear"),
  "Resize of planes down, linear": resize(planes, [1, 1, 0.4, 0.4], "linear"),
  "Resize of planes down, cubic": resize(planes, [1, 1, 0.4, 0.4], "cubic"),
  "Resize of planes down, antialiased": resize(planes, [1, 1, 0.4, 0.4], "linear", 1),
  "Resize of a mask up, linear": resize(
    (s) => s.floats([1, 1, s.long(160), s.about(160)]),
    [1, 1, 4, 4],
    "linear",
  ),
  "Resize of pixels up, linear": resize(pixels, [1, 1.7, 1.7, 1], "linear"),
  "Resize of pixels up, nearest": resize(pixels, [1, 2, 2, 1], "nearest"),
  "Resize of uint8 pixels down, linear": resize(photograph, [1, 0.3, 0.3, 1], "linear"),
  "Resize of uint8 pixels down, antialiased": resize(photograph, [1, 0.3, 0.3, 1], "linear", 1),
  "Resize of uint8 pixels down, nearest": resize(photograph, [1, 0.5, 0.5, 1], "nearest"),
  "Resize of uint8 planes up, linear": resize(
    (s) => s.bytes([1, 3, s.long(240), s.about(320)]),
    [1, 1, 2, 2],
    "linear",
  ),
  "Resize of a signal, linear": resize((s) => s.floats([1, 9, s.long(200)]), [1, 1, 300], "linear"),
  "GridSample of an image": gridSample(3, 256, {}),
  "GridSample of features": gridSample(32, 80, { padding_mode: "border", align_corners: 1 }),
  "GridSample, cubic": gridSample(3, 128, { mode: "cubic" }),
  RoiAlign: (s) => {
    const count = s.long(50);
    const regions = s.fed("float32", [count, 4], (i) => (i % 4 < 2 ? 0 : 25) + 24 * s.random());
    const operands = [s.floats([1, 64, 50, 50]), regions, s.indices([count], 1)];
    return s.op("RoiAlign", operands, { output_height: 7, output_width: 7, sampling_ratio: 2 });
  },
  AffineGrid: (s) =>
    s.op("AffineGrid", [s.floats([1, 2, 3]), s.ints([1, 3, s.long(256), s.about(256)])]),
};
