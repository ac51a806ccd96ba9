// A convolution as a tiled product of the filters and the input's windows, which are gathered as the
// tiles are loaded. Each group of each image is a batch. The depth runs through four channels, then
// the taps, and then the next four channels, so that a quad takes one test of the borders. PACKED
// weights are stored in that order.

struct Parameters {
  sizes: ProductSizes,
  window: Window,
  groups: u32,
  // Of a group, and of the input.
  channels: u32,
  inputPixels: u32,
}

// Where its window starts.
alias Column = vec3u;

const LEFT_ORDER = ALONG;
const RIGHT_ORDER = GATHERED;

fn enterBatch(batch: u32) { enterGroup(batch); }
fn rowAt(row: u32) -> Row { return filterStart(row); }
fn columnAt(pixel: u32) -> Column { return windowStart(pixel); }

fn leftAt(row: Row, k: u32) -> Quad {
  if (PACKED) { return quad1(row + k, 1); }
  let at = channelsAndTap(k, volumeOf(KERNEL));
  return ofChannels(at.x, quad1(row + at.x * volumeOf(KERNEL) + at.y, volumeOf(KERNEL)));
}

fn rightAt(origin: Column, k: u32) -> Quad {
  let at = channelsAndTap(k, volumeOf(KERNEL));
  let pixel = pixelOfTap(origin, at.y);
  var x = Quad();
  if (all(pixel < u.p.window.input)) {
    x = quad0((groupChannel + at.x) * u.p.inputPixels + ravel(pixel, u.p.window.input), u.p.inputPixels);
  }
  if (PACKED) { return x; }
  return ofChannels(at.x, x);
}

fn emit(batch: u32, row: u32, pixel: u32, sums: vec4f) {
  let biased = select(sums, sums + load2(groupFilter + row), HAS_IN2 && part == 0);
  storeSums((batch * u.p.sizes.rows + row) * u.p.sizes.columns + pixel, pixel, biased);
}

fn cooperate(group: u32, thread: u32) { FORM(group, thread); }
