// The sum of each part of library/parts.wgsl, in 64 bits. WIDEN and NARROW convert to those and back.

struct Parameters { cut: Cut }

const THREADS = LANE_THREADS;

// Digits of 16 bits can be added up in any order, and carried afterwards.
fn wideSumOfLanes(lane: Lane, value: vec2u) -> vec2u {
  let digits = vec4u(sumOfLanes_vec4i(lane, vec4i(vec4u(value & vec2u(0xffff), value >> vec2u(16)))));
  return Add_int64(digits.xy, vec2u(digits.z << 16, (digits.z >> 16) + (digits.w << 16)));
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let part = partOf(lane);
  var total = vec2u();
  for (var j = part.first; j < part.end; j += u.lanes) {
    total = Add_int64(total, WIDEN(load0(part.start + locate(1, j))));
  }
  total = wideSumOfLanes(lane, total);
  if (lane.leads) { store0(lane.line, NARROW(total)); }
}
