// A tensor is [outer, axis, inner]. With these strides, one formula finds the scale and zero point of
// the whole, of a position along the axis, or of a block of positions.

struct Scaling {
  inner: u32,
  axis: u32,
  block: u32,
  outerStride: u32,
  blockStride: u32,
  // In a uniform, what follows a structure starts at a multiple of 16 bytes.
  @size(12) innerStride: u32,
}

fn scaleOf(i: u32) -> u32 {
  if (u.p.scaling.blockStride == 0) { return 0; }
  let row = i / u.p.scaling.inner;
  let at = vec3u(row / u.p.scaling.axis, row % u.p.scaling.axis / u.p.scaling.block, i % u.p.scaling.inner);
  return dot(at, vec3u(u.p.scaling.outerStride, u.p.scaling.blockStride, u.p.scaling.innerStride));
}

// An integer from `least` to `most`, with the CPU's very bits. A NaN becomes the least.
fn quantized(x: f32, scale: f32, zeroPoint: i32, least: i32, most: i32) -> i32 {
  let quotient = Div_float32(x, scale);
  if (IsNaN_float32(quotient)) { return least; }
  return clamp(i32(round(Clip_float32(quotient, -0x1p20f, 0x1p20f))) + zeroPoint, least, most);
}
