// Layer norm if CENTERED, and else RMS norm. The lanes take a line in quads. The scale and the bias
// are each a line too, unless they are BROADCAST by views 0 and 1.

struct Parameters { length: u32, epsilon: f32 }

const THREADS = LANE_THREADS;

// A quad of a line, less its mean, with zeros past the end.
fn centered(start: u32, j: u32, mean: f32) -> vec4f {
  return select(vec4f(), quad0(start + j, 1) - mean, j + STEPS < vec4u(u.p.length));
}

fn meanOfLanes(lane: Lane, sums: vec4f) -> f32 {
  return Div_float32(acrossLanes(ReduceSum, lane, dot(sums, vec4f(1))), f32(u.p.length));
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let start = lane.line * u.p.length;
  let first = 4 * lane.first;
  let end = 4 * lane.end;
  var mean = 0.0;
  if (CENTERED) {
    var sums = vec4f();
    for (var j = first; j < end; j += 4 * u.lanes) { sums += centered(start, j, 0); }
    mean = meanOfLanes(lane, sums);
  }

  // Of the centred values, since the difference of two means would cancel.
  var squares = vec4f();
  for (var j = first; j < end; j += 4 * u.lanes) {
    let x = centered(start, j, mean);
    squares += x * x;
  }
  let inverse = Reciprocal_float32(Sqrt_float32(meanOfLanes(lane, squares) + u.p.epsilon));

  for (var j = first; j < end; j += 4 * u.lanes) {
    var y = centered(start, j, mean) * inverse;
    @when(!BROADCAST) { y = y * quad1(j, 1) + quad2(j, 1); }
    @when(BROADCAST) {
      @unroll(n, 4) {
        y[n] *= load1(locate(0, start + j + n));
        if (HAS_IN2) { y[n] += load2(locate(1, start + j + n)); }
      }
    }
    storeQuad0(start + j, y, u.p.length - j);
  }
  if (lane.leads) {
    store1(lane.line, mean);
    store2(lane.line, inverse);
  }
}
