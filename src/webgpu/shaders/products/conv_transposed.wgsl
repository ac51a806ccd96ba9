// A transposed convolution as tiled products, with the depth of conv.wgsl. The pixels of the result
// that meet the same taps are a phase, and each phase of each group of each image is a batch. So no
// tap is multiplied that a stride skips.

struct Parameters {
  sizes: ProductSizes,
  window: Window,
  // The most taps and pixels that a phase has along each axis.
  taps: vec3u,
  @size(16) pixels: vec3u,
  groups: u32,
  // Of a group, and of the input.
  channels: u32,
  inputPixels: u32,
}

// Its pixel, with the padding.
alias Column = vec3u;

const LEFT_ORDER = ALONG;
const RIGHT_ORDER = GATHERED;

// Which group of which image.
var<private> imageGroup: u32;
var<private> firstPixel: vec3u;
var<private> firstTap: vec3u;

fn enterBatch(batch: u32) {
  imageGroup = batch / volumeOf(tapSteps());
  firstPixel = unravel(batch % volumeOf(tapSteps()), tapSteps());
  firstTap = (firstPixel + u.p.window.padBefore) % tapSteps();
}

fn pixelOf(column: u32) -> vec3u { return firstPixel + unravel(column, u.p.pixels) * tapSteps(); }
fn tapOf(index: u32) -> vec3u { return firstTap + unravel(index, u.p.taps) * tapSteps(); }

fn rowAt(row: u32) -> Row { return imageGroup % u.p.groups * u.p.channels * u.p.sizes.rows + row; }
fn columnAt(column: u32) -> Column { return pixelOf(column) + u.p.window.padBefore; }

fn leftAt(row: Row, k: u32) -> Quad {
  let kernel = u.p.window.kernel;
  let at = channelsAndTap(k, volumeOf(u.p.taps));
  let tap = tapOf(at.y);
  if (any(tap >= kernel)) { return Quad(); }
  let start = (row + at.x * u.p.sizes.rows) * volumeOf(kernel) + ravel(tap, kernel);
  return ofChannels(at.x, quad1(start, u.p.sizes.rows * volumeOf(kernel)));
}

fn rightAt(pixel: Column, k: u32) -> Quad {
  let at = channelsAndTap(k, volumeOf(u.p.taps));
  let source = transposedSource(pixel, tapOf(at.y));
  if (source.y == 0) { return Quad(); }
  let start = (imageGroup * u.p.channels + at.x) * u.p.inputPixels + source.x;
  return ofChannels(at.x, quad0(start, u.p.inputPixels));
}

fn emit(batch: u32, row: u32, column: u32, sums: vec4f) {
  let size = u.p.window.input;
  let start = part * u.p.sizes.partStride + (imageGroup * u.p.sizes.rows + row) * volumeOf(size);
  let bias = load2(imageGroup % u.p.groups * u.p.sizes.rows + row);
  let biased = select(sums, sums + bias, HAS_IN2 && part == 0);
  for (var j = 0u; j < min(4, u.p.sizes.columns - column); j++) {
    let pixel = pixelOf(column + j);
    if (all(pixel < size)) { store0(start + ravel(pixel, size), biased[j]); }
  }
}

fn cooperate(group: u32, thread: u32) { FORM(group, thread); }
