// A compiled trace.

import type { Device } from "../../base/device.js";
import type { Value } from "../../builder/value.js";
import { Session } from "../../session/session.js";
import { type Tensor, tensor } from "../../tensor/tensor.js";
import { type Fed, namedLeaves, snapshot, type Tree } from "../data.js";
import type { Event } from "../dynamic/history.js";
import { eventsIn, LOG } from "./fragment.js";
import type { Tracer } from "./tracer.js";

/** A key, as it is fed. */
export function keyTensor(words: readonly number[]): Tensor {
  return tensor(Int32Array.from(words));
}

/** A session that can be given runs while it is still being created. */
export class Plan {
  /** If so, it is of no use, and another may fare better. */
  hasFailed = false;
  readonly #events: readonly Event[];
  readonly #creation: Promise<Session>;
  #session: Session | undefined;

  /** Compiles what `b` holds. */
  constructor(b: Tracer, outputs: Readonly<Record<string, Tree<Value>>>, device: Device) {
    this.#events = b.events;
    const graph = b.buildTree({ ...outputs, ...(b.uncertain.size > 0 && { [LOG]: b.eventLog }) });
    this.#creation = Session.create(graph, { device });
    this.#creation
      .then(
        (session) => (this.#session = session),
        () => (this.hasFailed = true),
      )
      .then(() => graph.dispose());
  }

  /** Gives the outputs by name, and appends to `events`. The feeds are read before this returns. */
  async run(
    feeds: Readonly<Record<string, Tree<Fed>>>,
    signal: AbortSignal | undefined,
    events: Event[],
  ): Promise<Record<string, Tensor>> {
    const named = Object.fromEntries(namedLeaves<Fed>(this.#session ? feeds : snapshot(feeds)));
    const outputs = await (this.#session ?? (await this.#creation)).run(named, { signal });
    for (const event of eventsIn(this.#events, outputs[LOG])) events.push(event);
    return outputs;
  }

  /** The runs that it has been given finish first. */
  dispose(): void {
    this.#creation.then(
      (session) => session.dispose(),
      () => {},
    );
  }
}
