// GridSample over RANK axes, with TAPS taps along each: 1 is nearest, 2 linear and 4 cubic.

// The lengths start with the innermost axis, as a point's coordinates do. The rest are 1.
struct Parameters { lengths: vec3u, channels: u32, points: u32 }

const PADDING_zeros = 0;
const PADDING_border = 1;
const PADDING_reflection = 2;

struct Taps { positions: vec4u, weights: vec4f }

// A coordinate in pixels, with 32 bits on either side of the point. In float32, the weights would
// lose a bit with each doubling of the image.
fn pixelOf(coordinate: f32, size: u32) -> vec2u {
  // Reflections repeat every 4, and with any other padding nothing changes past 8.
  var near = Clip_float32(coordinate, -8, 8);
  if (PADDING == PADDING_reflection && isFinite(coordinate)) {
    near = coordinate - 4 * round(coordinate * 0.25);
  }
  let extent = size - u32(ALIGNS_CORNERS);
  let fromCenter = Mul_int64(Cast_float32_int64(near * 0x1p31f), vec2u(extent, 0));
  return Add_int64(fromCenter, wideProduct(size - 1, 1u << 31));
}

// The elements that stand at some positions of the padded axis. Zeros stay out of range.
fn padded(positions: vec4i, size: i32) -> vec4i {
  if (PADDING == PADDING_zeros) { return positions; }
  if (PADDING == PADDING_border) { return min(max(positions, vec4i()), vec4i(size - 1)); }
  // The mirrors are on the outermost elements, or half a step beyond them.
  let gap = i32(!ALIGNS_CORNERS);
  let period = max(2 * (size - 1 + gap), 1);
  let phases = select(positions, -gap - positions, positions < vec4i()) % period;
  return min(phases, period - gap - phases);
}

// Keys's kernel with the slope -0.75, at the four pixels around a place `t` past the second.
fn cubicWeights(t: f32) -> vec4f {
  let distances = vec2f(t, 1 - t);
  let inner = (1.25 * distances - 2.25) * distances * distances + 1;
  let outer = -0.75 * distances * distances.yx * distances.yx;
  return vec4f(outer.x, inner, outer.y);
}

fn tapsAlong(axis: u32, point: u32) -> Taps {
  if (axis >= RANK) { return Taps(vec4u(), vec4f(1, 0, 0, 0)); }
  let size = u.p.lengths[axis];
  let pixel = pixelOf(load1(point * RANK + axis), size);
  let t = f32(pixel.x) * 0x1p-32f;
  var first = i32(pixel.y);
  var weights = vec4f(1 - t, t, 0, 0);
  if (TAPS == 1) {
    first = i32(round(f32(first) + t));
    weights = vec4f(1, 0, 0, 0);
  } else if (TAPS == 4) {
    first -= 1;
    weights = cubicWeights(t);
  }
  return Taps(vec4u(padded(first + vec4i(0, 1, 2, 3), i32(size))), weights);
}

fn element(i: u32) {
  let plane = i / u.p.points;
  let point = plane / u.p.channels * u.p.points + i % u.p.points;
  for (var axis = 0u; axis < RANK; axis++) {
    let coordinate = load1(point * RANK + axis);
    if (IsNaN_float32(coordinate)) {
      store0(i, coordinate);
      return;
    }
  }
  let x = tapsAlong(0, point);
  let y = tapsAlong(1, point);
  let z = tapsAlong(2, point);
  let lengths = u.p.lengths;
  var sum = 0.0;
  for (var c = 0u; c < select(1u, TAPS, RANK > 2); c++) {
    for (var b = 0u; b < select(1u, TAPS, RANK > 1); b++) {
      for (var a = 0u; a < TAPS; a++) {
        let at = vec3u(x.positions[a], y.positions[b], z.positions[c]);
        let weight = x.weights[a] * y.weights[b] * z.weights[c];
        if (all(at < lengths) && magnitudeBits(weight) != 0) {
          sum += weight * load0(((plane * lengths.z + at.z) * lengths.y + at.y) * lengths.x + at.x);
        }
      }
    }
  }
  store0(i, sum);
}
