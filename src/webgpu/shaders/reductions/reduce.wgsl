// Reduces each part of library/parts.wgsl. A mean is the sum over `divisor`.

struct Parameters { cut: Cut, divisor: u32 }

const THREADS = LANE_THREADS;

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let part = partOf(lane);
  var total = neutralOf(REDUCTION);
  if ((REDUCTION == ReduceMax || REDUCTION == ReduceMin) && u.lineLength > 0) {
    total = load0(part.start);
  }
  for (var j = part.first; j < part.end; j += u.lanes) {
    total = reduced(REDUCTION, total, load0(part.start + locate(1, j)));
  }
  total = acrossLanes(REDUCTION, lane, total);
  if (REDUCTION == ReduceMean) { total = Div_float32(total, f32(u.p.divisor)); }
  if (lane.leads) { store0(lane.line, total); }
}
