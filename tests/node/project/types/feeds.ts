// The tensors of `heddle` and `heddle/ort` feed each other. This file is compiled, and never run.

import { type Session, zeros } from "heddle";
import type { Decoder } from "heddle/generate";
import type { Linear, Trainer } from "heddle/nn";
import { type InferenceSession, Tensor } from "heddle/ort";

declare const session: Session;
declare const ortSession: InferenceSession;
declare const decoder: Decoder;
declare const layer: Linear;
declare const trainer: Trainer;

const x = new Tensor("float32", [1, 2], [1, 2]);
await session.run({ x, sequence: [x, zeros([1])] });
await session.run(await ortSession.run({ x: zeros([1, 2]) }));
await decoder.logits([1], { encode: { x } });
await layer.run(x);
await trainer.step(x, x);
await trainer.fit(x, x, { validation: [x, x] });

// @ts-expect-error An array has no shape.
await session.run({ x: x.data });
