// Runs the same work on the CPU and on WebGPU.

/** A network with a layer of most kinds, and its gradient. */
function networkOf({ GraphBuilder, randn }, dtype) {
  const b = new GraphBuilder();
  const weights = (...shape) => b.mul(b.constant(randn(shape, dtype)), 0.25);
  const x = b.input("x", { dtype, shape: ["batch", 3, 8, 8] });
  const map = b.conv2d(x, weights(8, 3, 3, 3), { padding: [1, 1, 1, 1], activation: "gelu" });
  const pooled = b.averagePool2d(map, { windowDimensions: [2, 2], strides: [2, 2] });
  const tokens = b.layerNorm(b.reshape(pooled, ["batch", 2, 8, 8]));
  const mixed = b.attention(tokens, tokens, tokens, { causal: true });
  const y = b.softmax(b.linear(b.reduceMean(mixed, { axes: [2] }), weights(4, 8)));
  const [slope] = b.gradients(b.mul(y, y), [x]);
  return b.build({ y, slope });
}

/** Gives, for each dtype and device, the results' numbers; and the features of the GPU. */
export async function runOnBothDevices(heddle) {
  await heddle.init();
  heddle.manualSeed(1);
  const outcome = {};
  for (const dtype of ["float32", "float16"]) {
    const graph = networkOf(heddle, dtype);
    const feeds = { x: heddle.randn([2, 3, 8, 8], dtype) };
    outcome[dtype] = {};
    for (const device of ["cpu", "webgpu"]) {
      const session = await heddle.Session.create(graph, { device });
      const { y, slope } = await session.run(feeds);
      outcome[dtype][device] = [y.toArray(), slope.toArray()].flat(Infinity);
      if (session.gpuDevice) outcome.features = [...session.gpuDevice.features];
    }
  }
  return outcome;
}
