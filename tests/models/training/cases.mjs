// The networks of record.py, and how each is trained. A title begins with its recording's name.

export function casesOf({ Variable, zeros }, nn) {
  class Block extends nn.Module {
    norm1 = new nn.LayerNorm(32);
    attention = new nn.MultiHeadAttention(32, 4, { causal: true });
    norm2 = new nn.LayerNorm(32);
    mlp = new nn.Sequential(new nn.Linear(32, 64), new nn.GELU(), new nn.Linear(64, 32));

    forward(b, x) {
      const y = b.add(x, this.attention.forward(b, this.norm1.forward(b, x)));
      return b.add(y, this.mlp.forward(b, this.norm2.forward(b, y)));
    }
  }

  class Transformer extends nn.Module {
    tokens = new nn.Embedding(20, 32, { paddingIdx: 0 });
    positions = new Variable(zeros([16, 32]));
    blocks = [new Block(), new Block()];
    head = new nn.Linear(32, 20);

    forward(b, ids) {
      const positions = b.slice(this.positions, [0, 0], [b.dim(ids, 1), -1]);
      let x = b.add(this.tokens.forward(b, ids), positions);
      for (const block of this.blocks) x = block.forward(b, x);
      return b.transpose(this.head.forward(b, x), { permutation: [0, 2, 1] });
    }
  }

  class Recurrent extends nn.LSTM {
    forward(b, input) {
      const { output, hidden, cell } = super.forward(b, { input });
      const states = b.reduceSum(b.mul(hidden, cell), { axes: [0, 2] });
      return b.add(output, b.reshape(states, [b.dim(input, 0), 1, 1]));
    }
  }

  class CrossAttention extends nn.MultiHeadAttention {
    forward(b, x) {
      const query = b.slice(x, [0, 0, 0], [2, -1, -1]);
      return super.forward(b, { query, key: x, value: b.tanh(x) });
    }
  }

  class PaddedAttention extends nn.MultiHeadAttention {
    forward(b, x) {
      const peaks = b.reduceMax(x, { axes: [2] });
      const keyMask = b.greaterOrEqual(
        peaks,
        b.reduceMean(peaks, { axes: [1], keepDimensions: true }),
      );
      return super.forward(b, { query: x, keyMask });
    }
  }

  const row = (...modules) => new nn.Sequential(...modules);
  const mlp = () => row(new nn.Linear(5, 8), new nn.Tanh(), new nn.Linear(8, 3, { bias: false }));
  const classifier = { loss: nn.crossEntropy, optimizer: new nn.Adam({ lr: 3e-3 }) };
  const adam = { lr: 0.01, betas: [0.8, 0.9], eps: 1e-3, weightDecay: 0.1 };

  const plain = (x) => x.data[0] > 0;
  const compiled = { build: (b, x) => b.greater(b.slice(x, [0, 0], [1, 1]), 0) };
  const branching = (branch, again) => ({
    optimizer: new nn.Adam(adam),
    module: new nn.DynamicGraph()
      .addModule("left", row(new nn.Linear(4, 4), new nn.BatchNorm(4)))
      .addModule("right", new nn.Linear(4, 4))
      .addModule("body", row(new nn.Linear(4, 4), new nn.BatchNorm(4), new nn.Tanh()))
      .addModule("head", new nn.Linear(4, 2))
      .addCondition("branch", branch)
      .addCondition("again", again)
      .setGraph(
        nn.sequence(nn.conditional("branch", "left", "right"), nn.loop("body", "again", 3), "head"),
      ),
  });

  const activations = [
    ...[new nn.ReLU6(), new nn.Sigmoid(), new nn.SiLU(), new nn.Softplus(), new nn.Softsign()],
    ...[new nn.Mish(), new nn.Hardsigmoid(), new nn.Hardswish(), new nn.LeakyReLU(0.2)],
    ...[new nn.ELU(0.5), new nn.GELU({ approximate: "tanh" }), new nn.Softmax()],
    ...[new nn.LogSoftmax(), new nn.Identity()],
  ];

  return {
    "cnn with batch norm": {
      ...classifier,
      module: row(
        new nn.Conv2d(1, 8, 3, { padding: 1, bias: false }),
        ...[new nn.BatchNorm(8), new nn.ReLU(), new nn.MaxPool2d(2)],
        new nn.Conv2d(8, 16, 3, { bias: false }),
        ...[new nn.BatchNorm(16), new nn.ReLU(), new nn.AvgPool2d(2)],
        ...[new nn.Flatten(), new nn.Linear(64, 10)],
      ),
    },
    // The keys' bias has a gradient of pure rounding error, which Adam magnifies. It has no effect.
    transformer: { ...classifier, module: new Transformer(), unsettled: /in_proj_bias/ },
    windows: {
      module: row(
        new nn.Conv2d(4, 6, [3, 2], {
          stride: [2, 1],
          padding: [1, 0],
          dilation: [1, 2],
          groups: 2,
        }),
        new nn.Conv2d(6, 4, 2, { padding: "same" }),
        new nn.MaxPool2d(3, { stride: 2, padding: 1, ceilMode: true }),
        new nn.AvgPool2d(2, { stride: 1, padding: 1 }),
        new nn.AvgPool2d(2, { stride: 1, padding: 1, countIncludePad: false }),
        new nn.BatchNorm(4, { affine: false, momentum: 0.3, eps: 0.01 }),
        new nn.AdaptiveAvgPool2d([4, 3]),
        new nn.LayerNorm([4, 3], { bias: false }),
        new nn.Flatten(1, 2),
      ),
    },
    ...Object.fromEntries(
      activations.map((it) => [it.constructor.name, { module: row(new nn.Linear(3, 4), it) }]),
    ),
    lstm: { module: new Recurrent(3, 4, { numLayers: 2, bidirectional: true }) },
    crossAttention: { module: new CrossAttention(8, 2, { bias: false, batchFirst: false }) },
    paddedAttention: { module: new PaddedAttention(8, 2, { bias: false }) },
    "binary cross-entropy": { module: mlp(), loss: nn.binaryCrossEntropy },
    sgd: {
      module: mlp(),
      optimizer: new nn.SGD({ lr: 0.1, momentum: 0.9, weightDecay: 0.1, clipNorm: 0.4 }),
    },
    adam: { module: mlp(), optimizer: new nn.Adam({ ...adam, clipNorm: 0.4 }) },
    adamW: { module: mlp(), optimizer: new nn.AdamW({ lr: 0.05, clipNorm: 0.4 }) },
    "branching in JavaScript": branching(plain, plain),
    "branching in the engine": branching(compiled, compiled),
    "branching in JavaScript, with a loop in the engine": branching(plain, compiled),
    "branching in the engine, with a loop in JavaScript": branching(compiled, plain),
  };
}
