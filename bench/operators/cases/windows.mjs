// Convolutions and pools.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {import("../sketch.mjs").Sketch} Sketch
 * @typedef {{ stride?: number, dilation?: number, group?: number, pad?: number }} Window
 */

/**
 * One image or signal. Its first spatial axis is the long one.
 * @param {Sketch} s
 * @param {number} channels
 * @param {number[]} sizes
 */
const shapeOf = (s, channels, sizes) => [
  1,
  channels,
  ...sizes.map((size, axis) => (axis === 0 ? s.long(size) : s.about(size))),
];

/**
 * Unless `pad` is given, the padding keeps the size at a stride of 1.
 * @param {number[]} kernel
 * @param {Window} window
 */
function attributesOf(kernel, { stride = 1, dilation, group, pad }) {
  const pads = kernel.map((taps) => pad ?? (dilation ?? 1) * Math.floor((taps - 1) / 2));
  return {
    kernel_shape: kernel,
    strides: kernel.map(() => stride),
    dilations: dilation === undefined ? undefined : kernel.map(() => dilation),
    pads: [...pads, ...pads],
    group,
  };
}

/** @typedef {(from: number, to: number, sizes: number[], kernel: number[], window?: Window) => Cases[string]} Layer */

/** @type {Layer} */
const conv =
  (from, to, sizes, kernel, window = {}) =>
  (s) => {
    const weights = s.weights([to, from / (window.group ?? 1), ...kernel]);
    const operands = [s.floats(shapeOf(s, from, sizes)), weights, s.weights([to])];
    return s.op("Conv", operands, attributesOf(kernel, window));
  };

/** @type {Layer} */
const transposed =
  (from, to, sizes, kernel, window = {}) =>
  (s) => {
    const weights = s.weights([from, to / (window.group ?? 1), ...kernel]);
    const operands = [s.floats(shapeOf(s, from, sizes)), weights];
    return s.op("ConvTranspose", operands, attributesOf(kernel, window));
  };

/** @type {Cases} */
export const convolutions = {
  "3×3": conv(64, 64, [50, 50], [3, 3]),
  "3×3, small": conv(16, 16, [10, 10], [3, 3]),
  "3×3 of stride 2": conv(64, 128, [50, 50], [3, 3], { stride: 2 }),
  // The batch grows, since in a smaller map fewer taps would meet the image.
  "3×3, dilated past the map": (s) =>
    s.op(
      "Conv",
      [s.floats([s.long(10), 64, s.about(30), s.about(30)]), s.weights([32, 64, 3, 3])],
      attributesOf([3, 3], { dilation: 18 }),
    ),
  "1×1": conv(128, 128, [50, 50], [1, 1]),
  "7×7 stem": conv(3, 64, [160, 160], [7, 7], { stride: 2 }),
  "patches of 16×16": conv(3, 192, [220, 224], [16, 16], { stride: 16, pad: 0 }),
  "depthwise 3×3": conv(96, 96, [60, 60], [3, 3], { group: 96 }),
  "depthwise 7×7": conv(96, 96, [40, 40], [7, 7], { group: 96 }),
  "groups of 4 channels": conv(128, 128, [40, 40], [3, 3], { group: 32 }),
  "groups of 2 channels": conv(64, 64, [50, 50], [3, 3], { group: 32 }),
  "edges of a grey image": conv(1, 2, [480, 640], [3, 3]),
  "blur of a grey image": conv(1, 1, [300, 400], [5, 5]),
  "blur of each colour": conv(3, 3, [240, 320], [5, 5], { group: 3 }),
  "1×1 of colours": conv(3, 3, [480, 640], [1, 1]),
  "3×3 to three channels": conv(32, 3, [128, 128], [3, 3]),
  "1×1 to one channel": conv(32, 1, [160, 160], [1, 1]),
  "3×3×3": conv(16, 16, [20, 20, 20], [3, 3, 3]),
  "1-D, 3 taps": conv(128, 128, [1000], [3]),
  "1-D, 7 taps, dilated": conv(64, 64, [2000], [7], { dilation: 3 }),
  "1-D, 11 taps, dilated": conv(32, 32, [5000], [11], { dilation: 5 }),
  "1-D to a waveform": conv(32, 1, [20_000], [7]),
  "1-D from a waveform": conv(1, 128, [16_000], [10], { stride: 5, pad: 0 }),
  "1-D depthwise, 31 taps": conv(256, 256, [500], [31], { group: 256 }),
  "1-D filter of 127 taps": conv(1, 1, [48_000], [127]),
  "1-D as an STFT": conv(1, 514, [32_000], [512], { stride: 160, pad: 0 }),
  "transposed 2×2": transposed(64, 32, [50, 50], [2, 2], { stride: 2 }),
  "transposed 4×4 to three channels": transposed(32, 3, [80, 80], [4, 4], { stride: 2 }),
  "transposed, depthwise": transposed(32, 32, [50, 50], [4, 4], { stride: 2, group: 32 }),
  "transposed 1-D": transposed(128, 64, [300], [16], { stride: 8, pad: 4 }),
  "transposed as an inverse STFT": transposed(514, 1, [200], [512], { stride: 128, pad: 0 }),
  "transposed as a short inverse STFT": transposed(22, 1, [8000], [20], { stride: 5, pad: 0 }),
  Col2Im: (s) => {
    const [height, width] = [s.long(60), s.about(60)];
    const operands = [
      s.floats([1, 16 * 9, height * width]),
      s.ints([height, width]),
      s.ints([3, 3]),
    ];
    return s.op("Col2Im", operands, { pads: [1, 1, 1, 1] });
  },
  "Col2Im as overlap-add": (s) => {
    const frames = s.long(500);
    const sizes = [s.ints([1, 256 * (frames + 3)]), s.ints([1, 1024])];
    return s.op("Col2Im", [s.floats([1, 1024, frames]), ...sizes], { strides: [1, 256] });
  },
};

/** @type {(op: string, channels: number, sizes: number[], kernel: number[], stride: number, outputs?: number) => Cases[string]} */
const pool =
  (op, channels, sizes, kernel, stride, outputs = 1) =>
  (s) =>
    s.b.op(op, [s.floats(shapeOf(s, channels, sizes))], attributesOf(kernel, { stride }), {
      outputs,
    });

/** @type {Cases} */
export const pools = {
  "MaxPool 3×3": pool("MaxPool", 64, [110, 110], [3, 3], 2),
  "MaxPool 2×2": pool("MaxPool", 32, [120, 120], [2, 2], 2),
  "MaxPool 5×5 of stride 1": pool("MaxPool", 256, [20, 20], [5, 5], 1),
  "MaxPool of one heat map": pool("MaxPool", 1, [300, 400], [9, 9], 1),
  "MaxPool with indices": pool("MaxPool", 32, [120, 120], [2, 2], 2, 2),
  "MaxPool 1-D": pool("MaxPool", 64, [8000], [3], 3),
  "MaxPool of uint8": (s) =>
    s.op("MaxPool", [s.bytes(shapeOf(s, 32, [120, 120]))], attributesOf([3, 3], { stride: 2 })),
  "AveragePool 3×3": pool("AveragePool", 128, [40, 40], [3, 3], 1),
  "AveragePool of colours": pool("AveragePool", 3, [480, 640], [2, 2], 2),
  "AveragePool of one signal": pool("AveragePool", 1, [100_000], [25], 1),
  LpPool: pool("LpPool", 32, [60, 60], [2, 2], 2),
  GlobalAveragePool: (s) => s.op("GlobalAveragePool", [s.floats([1, s.long(2000), 7, 7])]),
  GlobalMaxPool: (s) => s.op("GlobalMaxPool", [s.floats(shapeOf(s, 64, [80, 80]))]),
};
