// The transcendental opcodes on float32. WGSL asks little accuracy of its trigonometric functions, and
// its hyperbolic ones overflow early, so only its exp, log and pow are used.

fn Exp_float32(x: f32) -> f32 {
  if (magnitudeBits(x) < bitcast<u32>(88.72f)) { return exp(x); }
  return select(select(infinity(), 0, isNegative(x)), x, IsNaN_float32(x));
}

fn Log_float32(x: f32) -> f32 {
  if (magnitudeBits(x) == 0) { return minusInfinity(); }
  if (isNegative(x)) { return notANumber(); }
  return select(x, log(x), isFinite(x));
}

// log(1 + x). Near 1, the built-in bounds only its absolute error.
fn logOfOnePlus(x: f32) -> f32 {
  if (magnitudeBits(x) > bitcast<u32>(0.25f)) { return Log_float32(1 + x); }
  let t = x / (2 + x);
  let s = t * t;
  return 2 * t * (1 + s * (1.0 / 3 + s * (1.0 / 5 + s / 7)));
}

// The built-in takes only positive bases.
fn Pow_float32(x: f32, y: f32) -> f32 {
  if (magnitudeBits(y) == 0 || Equal_float32(x, 1)) { return 1; }
  let isWhole = Equal_float32(Floor_float32(y), y);
  if (!areOrdered(x, y) || (Less_float32(x, 0) && isFinite(x) && !isWhole)) { return notANumber(); }
  let base = Abs_float32(x);
  var size = 1.0;
  if (magnitudeBits(base) == 0 || !isFinite(base) || !isFinite(y)) {
    if (!Equal_float32(base, 1)) { size = select(infinity(), 0, Less_float32(base, 1) != isNegative(y)); }
  } else if (isWhole && y > 0 && y <= 16) {
    for (var n = 0.0; n < y; n += 1) { size *= base; }
  } else if (abs(base - 1) < 0.25) {
    size = Exp_float32(y * logOfOnePlus(base - 1));
  } else {
    size = select(pow(base, y), infinity(), y * log2(base) >= 128);
  }
  let isOdd = isWhole && isFinite(y) && fract(y * 0.5) != 0;
  return select(size, withSignOf(size, x), isOdd);
}

fn Sigmoid_float32(x: f32) -> f32 {
  let small = Exp_float32(Neg_float32(Abs_float32(x)));
  return select(1, small, isNegative(x)) / (1 + small);
}

fn Silu_float32(x: f32) -> f32 { return x * Sigmoid_float32(x); }
fn Swish_float32(x: f32, alpha: f32) -> f32 { return x * Sigmoid_float32(x * alpha); }

fn Tanh_float32(x: f32) -> f32 {
  if (magnitudeBits(x) < bitcast<u32>(0.25f)) {
    let s = x * x;
    return x * (1 + s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * 62.0 / 2835))));
  }
  let small = Exp_float32(-2 * Abs_float32(x));
  return withSignOf((1 - small) / (1 + small), x);
}

fn Cosh_float32(x: f32) -> f32 {
  let a = Abs_float32(x);
  // The exponential overflows before its half does.
  if (magnitudeBits(x) > bitcast<u32>(88f)) { return Exp_float32(a - log(2.0)); }
  return 0.5 * (exp(a) + exp(-a));
}

fn Sinh_float32(x: f32) -> f32 { return Tanh_float32(x) * Cosh_float32(x); }

fn Asinh_float32(x: f32) -> f32 {
  let a = Abs_float32(x);
  if (magnitudeBits(x) > bitcast<u32>(1e9f)) { return withSignOf(Log_float32(a) + log(2.0), x); }
  return withSignOf(logOfOnePlus(a + a * a / (1 + sqrt(1 + a * a))), x);
}

fn Acosh_float32(x: f32) -> f32 {
  if (Less_float32(x, 1)) { return notANumber(); }
  if (magnitudeBits(x) > bitcast<u32>(1e9f)) { return Log_float32(x) + log(2.0); }
  return Asinh_float32(Sqrt_float32((x - 1) * (x + 1)));
}

fn Atanh_float32(x: f32) -> f32 { return 0.5 * (logOfOnePlus(x) - logOfOnePlus(Neg_float32(x))); }

// 1 - erf(x) for x >= 0, within 1.5e-7: Abramowitz and Stegun's formula 7.1.26.
fn errorTail(x: f32) -> f32 {
  if (magnitudeBits(x) > bitcast<u32>(9f)) { return select(0, x, IsNaN_float32(x)); }
  let t = 1 / (1 + 0.3275911 * x);
  let sum = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
  return t * sum * exp(-x * x);
}

fn Erf_float32(x: f32) -> f32 {
  if (magnitudeBits(x) >= bitcast<u32>(0.4f)) { return withSignOf(1 - errorTail(Abs_float32(x)), x); }
  let s = x * x;
  return 1.1283791671 * x * (1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * (-1.0 / 42 + s / 216))));
}

fn Gelu_float32(x: f32) -> f32 {
  if (isMinusInfinity(x)) { return 0; }
  let tail = 0.5 * errorTail(Abs_float32(x) * sqrt(0.5));
  return x * select(1 - tail, tail, isNegative(x));
}

fn GeluTanh_float32(x: f32) -> f32 {
  if (isMinusInfinity(x)) { return 0; }
  return x * Sigmoid_float32(1.5957691216 * x * (1 + 0.044715 * x * x));
}

// The 32 bits of 1 / 2π that start `first` places after the point, from -32 on.
fn bitsOfTurn(first: i32) -> u32 {
  let words = array(0u, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea);
  let word = (first + 32) / 32;
  let shift = u32(first) % 32;
  return (words[word] << shift) | ((words[word + 1] >> 1) >> (31 - shift));
}

// The fraction of a turn that an angle of 0.5 or more comes to, in 64 bits: Payne and Hanek's
// reduction. Earlier bits of 1 / 2π would only add whole turns.
fn fractionOfTurn(angle: f32) -> vec2u {
  let significand = significandOf(angle);
  let first = exponentOf(angle) - 150;
  let leading = Mul_int64(vec2u(significand, 0), vec2u(bitsOfTurn(first + 32), bitsOfTurn(first)));
  return Add_int64(leading, vec2u(wideProduct(significand, bitsOfTurn(first + 64)).y, 0));
}

// The sine of x plus some right angles.
fn sineAfter(x: f32, rightAngles: u32) -> f32 {
  if (!isFinite(x)) { return notANumber(); }
  var quadrant = 0u;
  var r = x;
  if (abs(x) > 0.75) {
    let size = fractionOfTurn(x);
    let turn = select(size, Neg_int64(size), isNegative(x));
    quadrant = (turn.y + (1u << 29)) >> 30;
    r = Cast_int64_float32(turn - vec2u(0, quadrant << 30)) * (radians(360.0) * 0x1p-64);
  }
  quadrant += rightAngles;
  let s = r * r;
  let sine = r * (1 + s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s / 362880))));
  let cosine = 1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s / 3628800))));
  let size = select(sine, cosine, (quadrant & 1) != 0);
  return select(size, -size, (quadrant & 2) != 0);
}

fn Sin_float32(x: f32) -> f32 { return sineAfter(x, 0); }
fn Cos_float32(x: f32) -> f32 { return sineAfter(x, 1); }
fn Tan_float32(x: f32) -> f32 { return Div_float32(sineAfter(x, 0), sineAfter(x, 1)); }

// The angle of a point in the first quadrant. Halving it twice leaves a short series.
fn angleOf(x: f32, y: f32) -> f32 {
  if (!areOrdered(x, y)) { return notANumber(); }
  var t = min(x, y) / max(x, y);
  t /= 1 + sqrt(1 + t * t);
  t /= 1 + sqrt(1 + t * t);
  let s = t * t;
  let angle = 4 * t * (1 + s * (-1.0 / 3 + s * (1.0 / 5 + s * (-1.0 / 7 + s / 9))));
  return select(angle, radians(90.0) - angle, y > x);
}

fn otherSide(x: f32) -> f32 { return Sqrt_float32((1 - x) * (1 + x)); }
fn Atan_float32(x: f32) -> f32 { return withSignOf(angleOf(1, Min_float32(Abs_float32(x), 1e30)), x); }
fn Asin_float32(x: f32) -> f32 { return withSignOf(angleOf(otherSide(x), abs(x)), x); }

fn Acos_float32(x: f32) -> f32 {
  let angle = angleOf(abs(x), otherSide(x));
  return select(angle, radians(180.0) - angle, isNegative(x));
}
