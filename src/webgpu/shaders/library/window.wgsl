// The geometry of ops/nn/window.h, over three axes of which the last RANK are real. A coordinate before
// the start wraps around, so one comparison tells whether it is inside.

struct Window {
  input: vec3u,
  output: vec3u,
  kernel: vec3u,
  stride: vec3u,
  dilation: vec3u,
  padBefore: vec3u,
  padAfter: vec3u,
}

fn volumeOf(sizes: vec3u) -> u32 { return sizes.x * sizes.y * sizes.z; }

fn unravel(index: u32, sizes: vec3u) -> vec3u {
  if (RANK == 1) { return vec3u(0, 0, index); }
  let row = index / sizes.z;
  if (RANK == 2) { return vec3u(0, row, index % sizes.z); }
  return vec3u(row / sizes.y, row % sizes.y, index % sizes.z);
}

fn ravel(at: vec3u, sizes: vec3u) -> u32 { return (at.x * sizes.y + at.y) * sizes.z + at.z; }

// Lets the compiler drop the arithmetic of the other axes.
const REAL_AXES = vec3u(u32(RANK > 2), u32(RANK > 1), 1);

fn windowStart(pixel: u32) -> vec3u {
  return unravel(pixel, u.p.window.output) * u.p.window.stride - u.p.window.padBefore * REAL_AXES;
}

// The taps from the first up to the last that lie in [0, size), for a window from `start` on.
fn tapsWithin(start: vec3u, size: vec3u) -> array<vec3u, 2> {
  let dilation = u.p.window.dilation;
  let before = vec3u(max(-vec3i(start), vec3i()));
  let room = vec3u(max(vec3i(size - start), vec3i()));
  let last = min((room + dilation - 1) / dilation, u.p.window.kernel);
  return array(min((before + dilation - 1) / dilation, last), last);
}

// A transposed convolution's window describes the convolution that it transposes. A pixel of its
// result meets only every so many taps: its stride along an axis without dilation, and else 1.
fn tapSteps() -> vec3u { return select(vec3u(1), u.p.window.stride, u.p.window.dilation == vec3u(1)); }

// Where in a channel of the input a tap of a transposed convolution reads, for a pixel of the result
// to which the padding has been added. The second component tells whether it reads at all.
fn transposedSource(pixel: vec3u, tap: vec3u) -> vec2u {
  let window = u.p.window;
  let reach = tap * window.dilation;
  let at = (pixel - reach) / window.stride;
  let meets = (pixel >= reach) & (at * window.stride + reach == pixel) & (at < window.output);
  return vec2u(ravel(at, window.output), u32(all(meets & (tap < window.kernel))));
}

// For the tiled convolutions: the first of the four channels at step k of the depth, and their tap.
fn channelsAndTap(k: u32, taps: u32) -> vec2u { return vec2u(k / 4 / taps * 4, k / 4 % taps); }

// A quad of the channels from `first` on, with zeros past the group's last.
fn ofChannels(first: u32, quad: vec4f) -> vec4f {
  return select(vec4f(), quad, first + STEPS < vec4u(u.p.channels));
}

// The filters and channels are those of a group.
struct DirectConvParameters { window: Window, groups: u32, channels: u32, filters: u32 }
