// A thread to each window. For MaxPool's indices, the first of equal elements wins, and of NaNs.

struct Parameters { window: Window, power: f32 }

alias AbsentOut1 = int64;

const MaxPool = 0;
const AveragePool = 1;
const LpPool = 2;

fn element(i: u32) {
  let window = u.p.window;
  let pixels = volumeOf(window.output);
  let plane = i / pixels * volumeOf(window.input);
  let start = windowStart(i % pixels);
  let taps = tapsWithin(start, window.input);
  let counts = taps[1] - taps[0];

  var total = select(0, minusInfinity(), POOL == MaxPool);
  var index = Cast_int32_int64(-1);
  for (var tap = 0u; tap < volumeOf(counts); tap++) {
    let at = start + (taps[0] + unravel(tap, counts)) * window.dilation;
    let x = load0(plane + ravel(at, window.input));
    if (POOL == AveragePool) {
      total += x;
    } else if (POOL == LpPool) {
      total += Pow_float32(Abs_float32(x), u.p.power);
    } else if (tap == 0 || !(LessOrEqual_float32(x, total) || IsNaN_float32(total))) {
      total = x;
      index = vec2u(plane + select(ravel(at, window.input), ravel(at.zyx, window.input.zyx), COLUMN_MAJOR), 0);
    }
  }

  if (POOL == AveragePool) {
    let padded = tapsWithin(start + window.padBefore, window.padBefore + window.input + window.padAfter);
    let divisors = vec3f(select(counts, padded[1] - padded[0], COUNTS_PADDING));
    total = Div_float32(total, max(divisors.x * divisors.y * divisors.z, 1));
  }
  if (POOL == LpPool) { total = Pow_float32(total, 1 / u.p.power); }
  store0(i, total);
  store1(i, index);
}
