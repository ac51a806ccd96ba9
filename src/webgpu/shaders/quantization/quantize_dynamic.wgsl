// DynamicQuantizeLinear. Operand 1 has `candidates` elements with the range of operand 0: those very
// elements, or what find_bounds.wgsl made of them. Every part of library/parts.wgsl works the scale
// out for itself, which saves a dispatch. The line that is cut is that of the result's words. For a
// product, it APPENDS the scale and the zero point to those.

struct Parameters { cut: Cut, size: u32, candidates: u32 }
alias AbsentOut2 = u32;

const THREADS = LANE_THREADS;

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  var bounds = vec2f();
  for (var j = lane.first; j < u.p.candidates; j += u.lanes) { bounds = widened(bounds, load1(j)); }
  chooseScaling(boundsAcrossLanes(lane, bounds));
  if (lane.leads && lane.line == 0) {
    store1(0, dynamicScaling.scale);
    store2(0, u32(dynamicScaling.zeroPoint));
    if (APPENDS) {
      atomicStore(&output0[scalingPlace(u.p.size)], bitcast<u32>(dynamicScaling.scale));
      atomicStore(&output0[scalingPlace(u.p.size) + 1], u32(dynamicScaling.zeroPoint));
    }
  }

  let part = partOf(lane);
  for (var word = part.first; word < part.end; word += u.lanes) {
    atomicStore(&output0[word], quantizedWord(word, u.p.size));
  }
}
