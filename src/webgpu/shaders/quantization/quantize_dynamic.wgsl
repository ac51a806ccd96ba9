// DynamicQuantizeLinear. Operand 1 has `candidates` elements with the range of operand 0: those very
// elements, or what find_bounds.wgsl made of them. Every part of library/parts.wgsl works the scale
// out for itself, which saves a dispatch. The line that is cut is that of the result's words.

struct Parameters { cut: Cut, size: u32, candidates: u32 }
alias AbsentOut2 = u32;

const THREADS = LANE_THREADS;

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  var bounds = vec2f();
  for (var j = lane.first; j < u.p.candidates; j += u.lanes) { bounds = widened(bounds, load1(j)); }
  bounds = boundsAcrossLanes(lane, bounds);
  let scale = select(Div_float32(bounds.y - bounds.x, 255), 1, Equal_float32(bounds.x, bounds.y));
  let zeroPoint = quantized(-bounds.x, scale, 0, 0, 255);
  if (lane.leads && lane.line == 0) {
    store1(0, scale);
    store2(0, u32(zeroPoint));
  }

  let part = partOf(lane);
  for (var word = part.first; word < part.end; word += u.lanes) {
    var packed = 0u;
    for (var n = 0u; n < 4 && 4 * word + n < u.p.size; n++) {
      packed |= u32(quantized(load0(4 * word + n), scale, zeroPoint, 0, 255)) << (8 * n);
    }
    atomicStore(&output0[word], packed);
  }
}
