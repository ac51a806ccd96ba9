// The model that the inspector opens with.

import { GraphBuilder, manualSeed, randn, tensor, type Value } from "heddle";

/** Random numbers around a mean. */
function noise(shape: number[], deviation: number, mean = 0) {
  const values = randn(shape).data;
  return tensor(
    values.map((value) => mean + deviation * value),
    shape,
  );
}

/** A small image classifier with random weights, spelled out as exporters write one. */
export async function sampleModel(): Promise<Uint8Array> {
  manualSeed(1);
  const b = new GraphBuilder();
  const weight = (name: string, shape: number[], deviation: number, mean = 0) =>
    b.named(name, b.constant(noise(shape, deviation, mean)));

  function convolve(label: string, x: Value, outputs: number, size: number, stride = 1) {
    const inputs = x.shape![1] as number;
    const deviation = Math.sqrt(2 / inputs) / size;
    const filter = weight(`${label}.weight`, [outputs, inputs, size, size], deviation);
    const pad = (size - 1) / 2;
    const window = { label, strides: [stride, stride], padding: [pad, pad, pad, pad] };
    return b.batchNorm(b.conv2d(x, filter, window), {
      label: `${label}.norm`,
      mean: weight(`${label}.mean`, [outputs], 0.1),
      variance: weight(`${label}.variance`, [outputs], 0.1, 1),
    });
  }

  function dense(label: string, x: Value, outputs: number) {
    const inputs = x.shape![1] as number;
    const matrix = weight(`${label}.weight`, [inputs, outputs], inputs ** -0.5);
    return b.add(b.matmul(x, matrix, { label }), weight(`${label}.bias`, [outputs], 0.1));
  }

  function layerNorm(x: Value) {
    const mean = (of: Value) => b.reduceMean(of, { axes: [-1], keepDimensions: true });
    const centred = b.sub(x, mean(x));
    const normal = b.div(centred, b.sqrt(b.add(mean(b.pow(centred, 2)), 1e-5)));
    return b.add(
      b.mul(normal, weight("norm.weight", [64], 0.1, 1)),
      weight("norm.bias", [64], 0.1),
    );
  }

  const gelu = (x: Value) => b.mul(b.mul(x, b.add(b.erf(b.div(x, Math.SQRT2)), 1)), 0.5);

  const image = b.input("image", { dtype: "float32", shape: ["batch", 3, 96, 96] });
  const stem = b.relu(convolve("stem", image, 32, 3, 2));
  const narrow = convolve("narrow", stem, 32, 1);
  const wide = convolve("wide", stem, 32, 3);
  const pooled = b.maxPool2d(stem, { windowDimensions: [3, 3], padding: [1, 1, 1, 1] });
  const mixed = b.relu(b.concat([narrow, wide, pooled], 1));
  const features = b.reduceMean(b.relu(convolve("top", mixed, 64, 3, 2)), { axes: [2, 3] });
  const hidden = b.dropout(gelu(dense("hidden", layerNorm(features), 128)), {
    ratio: 0.1,
    training: false,
  });
  return b.build({ probabilities: b.softmax(dense("classifier", hidden, 10)) }).toOnnx();
}
