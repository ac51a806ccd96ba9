// Two bounds for each part of library/parts.wgsl. Together they have the range of the whole.

struct Parameters { cut: Cut }

const THREADS = LANE_THREADS;

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let part = partOf(lane);
  var bounds = vec2f();
  for (var j = part.first; j < part.end; j += u.lanes) { bounds = widened(bounds, load0(j)); }
  bounds = boundsAcrossLanes(lane, bounds);
  if (lane.leads) {
    store0(2 * lane.line, bounds.x);
    store0(2 * lane.line + 1, bounds.y);
  }
}
