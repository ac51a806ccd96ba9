// As conv.wgsl, for library/bytes.wgsl: a step of the depth is four channels at one tap. The image may
// hold its integers as floats. Its zero point stands for padding, and for the channels past a group's
// last, so the weights that meet those count for nothing.

struct Parameters {
  sizes: ProductSizes,
  window: Window,
  groups: u32,
  // Of a group, and of the input.
  channels: u32,
  inputPixels: u32,
  bytes: u32,
}

alias Factor = u32;
alias Sum = i32;
// Where its window starts.
alias Column = vec3u;

const LEFT_ORDER = ALONG;
const RIGHT_ORDER = GATHERED;

fn multiplyAdd(sums: vec4i, left: u32, right: Quad) -> vec4i {
  return sums + dotsOfBytes(Quad(left), right);
}
fn observe_left(line: u32, quad: Quad) { if (NEEDS_SUMS1) { addToLine_left(line, quad); } }
fn observe_right(line: u32, quad: Quad) { if (NEEDS_SUMS0) { addToLine_right(line, quad); } }

var<private> padding: vec4i;

fn enterBatch(batch: u32) {
  enterGroup(batch);
  padding = vec4i(i32(load2(0)));
}

fn rowAt(row: u32) -> Row { return filterStart(row); }
fn columnAt(pixel: u32) -> Column { return windowStart(pixel); }

fn weightsAt(row: Row, k: u32) -> u32 {
  if (PACKED) { return word1(row / 4 + k); }
  let at = channelsAndTap(4 * k, volumeOf(KERNEL));
  return encodeQuad_int8(vec4i(quad1(row + at.x * volumeOf(KERNEL) + at.y, volumeOf(KERNEL))));
}

fn inputsAt(origin: Column, k: u32) -> u32 {
  let at = channelsAndTap(4 * k, volumeOf(KERNEL));
  let pixel = pixelOfTap(origin, at.y);
  let isInside = all(pixel < u.p.window.input);
  let place = select(0, ravel(pixel, u.p.window.input), isInside);
  let x = vec4i(quad0((groupChannel + at.x) * u.p.inputPixels + place, u.p.inputPixels));
  let isChannel = vec4(PACKED) | (at.x + STEPS < vec4u(u.p.channels));
  return encodeQuad_int8(select(padding, x, vec4(isInside) & isChannel));
}

fn leftAt(row: Row, k: u32) -> Quad {
  var quad: Quad;
  @unroll(j, 4) { quad[j] = weightsAt(row, k + j); }
  return shiftedDown(quad, SHIFT1);
}

fn rightAt(origin: Column, k: u32) -> Quad {
  var quad: Quad;
  @unroll(j, 4) { quad[j] = inputsAt(origin, k + j); }
  return shiftedDown(quad, SHIFT0);
}

fn emit(batch: u32, row: u32, pixel: u32, products: vec4i) {
  let i = (batch * u.p.sizes.rows + row) * u.p.sizes.columns + pixel;
  storeSums(i, pixel, shareOfSums(i, products, sumsOfColumns(pixel), sumsOfRow(row), part == 0));
}

fn cooperate(group: u32, thread: u32) { multiplyTile(group, thread); }
