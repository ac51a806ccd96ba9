// Computing values while a graph is still being built.

import { checkArray, checkRecord, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { whenFetched } from "../engine/gpu.js";
import { Parcel } from "../engine/parcel.js";
import type { Feed, Feeds } from "../session/feed.js";
import type { Tensor } from "../tensor/tensor.js";
import { GradientMethods } from "./gradients.js";
import type { Operand, Value } from "./value.js";

/**
 * The feeds of a builder's `evaluate`: an object by name, or a `Map` by value or name. They may
 * replace intermediate values as well as inputs.
 */
export type EvaluationFeeds = Feeds | ReadonlyMap<Value | string, Feed | undefined>;

/** Looking at values without building a graph and a session. */
export abstract class EvaluationMethods extends GradientMethods {
  /**
   * Computes these values now, without a session, which helps in debugging. Only the inputs that
   * they depend on need feeds. The nodes run unoptimised, and variables do not change.
   */
  async evaluate(values: readonly Operand[], feeds: EvaluationFeeds = {}): Promise<Tensor[]> {
    return whenFetched(() => this.#compute(values, feeds));
  }

  #compute(values: readonly Operand[], feeds: EvaluationFeeds): Tensor[] {
    const { draft } = this;
    draft.expectOutermost("evaluate");
    const entries =
      tagOf(feeds) === "Map"
        ? [...(feeds as ReadonlyMap<Value | string, Feed | undefined>)]
        : Object.entries(checkRecord("evaluate: the feeds", feeds as Feeds));
    return draft.method("evaluate", {}, [], () =>
      Parcel.temporary((parcel) => {
        const ids = Array.from(
          checkArray("evaluate: the values", values),
          (v) => draft.value(v).id,
        );
        const fed: number[] = [];
        for (const [key, feed] of entries) {
          if (feed === undefined) continue;
          const { id, name } = typeof key === "string" ? this.value(key) : draft.value(key);
          if (fed.includes(id)) {
            throw new HeddleError("invalid-argument", `evaluate: "${name}" is fed twice`);
          }
          parcel.add(feed, "feed", name);
          fed.push(id);
        }
        draft.native.builderEvaluate(draft.handle, ids, fed, parcel.handle);
        return ids.map((_, i) => parcel.read(i) as Tensor);
      }),
    );
  }

  /**
   * Like `evaluate`, but reports success or failure for each value, as `Promise.allSettled` does.
   */
  async evaluateSettled(
    values: readonly Operand[],
    feeds: EvaluationFeeds = {},
  ): Promise<PromiseSettledResult<Tensor>[]> {
    const listed = Array.from(checkArray("evaluateSettled: the values", values));
    // All is computed before this returns, while the feeds and the builder are as they were given.
    try {
      return this.#compute(listed, feeds).map((value) => ({ status: "fulfilled", value }));
    } catch {
      return Promise.allSettled(
        listed.map(async (value) => (await this.evaluate([value], feeds))[0]!),
      );
    }
  }
}
