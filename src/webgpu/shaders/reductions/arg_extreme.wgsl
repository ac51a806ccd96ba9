// ArgMax and ArgMin: the extreme of each part of library/parts.wgsl, and then its first or LAST place.
// A NaN is extreme. With operand 1, the candidates are the places that were found for a line's parts.

struct Parameters { cut: Cut }
alias Absent1 = vec2u;

const THREADS = LANE_THREADS;
const EXTREME = select(ReduceMin, ReduceMax, LARGEST);

fn candidate(part: Part, j: u32) -> u32 { return select(j, load1(partNumber(part.line, j)).x, HAS_IN1); }
fn valueAt(part: Part, place: u32) -> f32 { return load0(part.start + locate(1, place)); }

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let part = partOf(lane);
  var extreme = valueAt(part, candidate(part, part.origin));
  for (var j = part.first; j < part.end; j += u.lanes) {
    extreme = reduced(EXTREME, extreme, valueAt(part, candidate(part, j)));
  }
  extreme = acrossLanes(EXTREME, lane, extreme);

  // With its bits flipped, the last place is the least.
  const FLIP = select(0u, 0xffffffffu, LAST);
  var best = 0xffffffffu;
  for (var j = part.first; j < part.end; j += u.lanes) {
    let place = candidate(part, j);
    let x = valueAt(part, place);
    if (IsNaN_float32(x) || Equal_float32(x, extreme)) { best = min(best, place ^ FLIP); }
  }
  best = bitsAcrossLanes(ReduceLeast, lane, best);
  if (lane.leads) { store0(lane.line, vec2u(best ^ FLIP, 0)); }
}
