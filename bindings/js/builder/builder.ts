import { EvaluationMethods } from "./evaluation.js";

/**
 * Builds a graph one operator at a time. The methods have WebNN's names and ONNX's semantics. Each
 * call infers the dtype and shape of its result, so a mistake fails at that call. Call {@link init}
 * before you make one.
 *
 * @example
 * ```ts
 * await init();
 * const b = new GraphBuilder();
 * const x = b.input("x", { dtype: "float32", shape: ["batch", 784] });
 * const probs = b.softmax(b.linear(x, randn([10, 784]), zeros([10])));
 * const session = await Session.create(b.build({ probs }));
 * ```
 */
export class GraphBuilder extends EvaluationMethods {}
