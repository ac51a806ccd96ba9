// The GPU's own time for each step of a session.

/**
 * Profiles one run, in which each dispatch is made several times over: a GPU lowers its clock when
 * it has little to do, and then takes up to five times as long. The device needs `timestamp-query`.
 * @param {import("heddle").Session} session
 * @param {import("heddle").Feeds} feeds
 * @param {number} repeats
 * @returns {Promise<import("heddle").ProfileStep[]>} with the times of single dispatches
 */
export async function profileOnGpu(session, feeds, repeats) {
  const pass = GPUComputePassEncoder.prototype;
  const { dispatchWorkgroups } = pass;
  pass.dispatchWorkgroups = function (...counts) {
    for (let i = 0; i < repeats; i++) dispatchWorkgroups.apply(this, counts);
  };
  // A profile adds the host's time for recording and submitting a step, which may exceed the GPU's.
  // With the host's clock stopped, only the timestamps remain.
  const { now } = performance;
  const stopped = performance.now();
  performance.now = () => stopped;
  try {
    const { steps } = await session.profile(feeds);
    return steps.map((step) => ({ ...step, ms: step.ms / repeats }));
  } finally {
    performance.now = now;
    pass.dispatchWorkgroups = dispatchWorkgroups;
  }
}
