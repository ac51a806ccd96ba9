// The least and the largest of zero and some elements, for DynamicQuantizeLinear.

fn widened(bounds: vec2f, x: f32) -> vec2f {
  return vec2f(Min_float32(bounds.x, x), Max_float32(bounds.y, x));
}

fn boundsAcrossLanes(lane: Lane, bounds: vec2f) -> vec2f {
  return vec2f(acrossLanes(ReduceMin, lane, bounds.x), acrossLanes(ReduceMax, lane, bounds.y));
}
