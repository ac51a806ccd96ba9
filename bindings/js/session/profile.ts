// Where the time of a run goes.

/**
 * The time of one step of a compiled model. A step may be several fused nodes, or a part of one
 * node.
 */
export interface ProfileStep {
  /** The name of the node that the step came from. */
  readonly name: string;
  /** The operator that ran, which may be a fused one. */
  readonly op: string;
  /** The device that the step ran on. */
  readonly device: "cpu" | "webgpu";
  /**
   * The total milliseconds of all the times that the step ran. The steps inside a branch or a loop
   * are listed separately, and do not count here.
   */
  readonly ms: number;
}

/** The timings of one run, from a session's `profile`. */
export interface Profile {
  /**
   * Every step, in the order in which each first ran. It includes those inside branches and loops.
   */
  readonly steps: readonly ProfileStep[];
  /** Returns the timings as JSON in Chrome's trace format, which Perfetto opens. */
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
