// Where the time of a run goes.

/** One step of a compiled graph, which may stand for several nodes, or for a part of one. */
export interface ProfileStep {
  /** The name of the node that it came from. */
  readonly name: string;
  /** The operator that ran, which may be a fused one. */
  readonly op: string;
  readonly device: "cpu" | "webgpu";
  /** For all the times that it ran, without the steps inside it, which are listed on their own. */
  readonly ms: number;
}

/** The steps of one run, those in branches and loops too, in the order in which they first began. */
export interface Profile {
  readonly steps: readonly ProfileStep[];
  /** The text of a JSON file in Chrome's trace format, which Perfetto opens. */
  toTrace(): string;
}

/** A profile of steps that ran one straight after another. */
export function profileOf(steps: readonly ProfileStep[]): Profile {
  const toTrace = () => {
    // In whole microseconds, since a viewer drops slices that overlap by a rounding error.
    let elapsed = 0;
    const traceEvents = steps.map(({ name, op, device, ms }) => {
      const ts = Math.round(elapsed * 1000);
      elapsed += ms;
      const dur = Math.round(elapsed * 1000) - ts;
      return { name, cat: op, ph: "X", ts, dur, pid: 1, tid: 1, args: { op, device } };
    });
    return JSON.stringify({ traceEvents, displayTimeUnit: "ms" });
  };
  return { steps, toTrace };
}
