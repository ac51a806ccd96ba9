// The opcodes on float32, less the transcendental ones.
//
// WGSL may assume that no value is infinite or NaN, and leaves built-in functions undefined outside
// their domains. So such values are made and told by their bits, and never reach a built-in function
// whose result is used. No result of finite operands depends on one, unless it overflows.
//
// WGSL may also reassociate, and fuse a product with a sum or not, even in `fma`. So no formula here
// depends on the order of its roundings, and what has to be exact is done in integers.

// A function, since a constant expression may not be infinite.
fn fromBits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return fromBits(0x7f800000); }
fn minusInfinity() -> f32 { return fromBits(0xff800000); }
fn notANumber() -> f32 { return fromBits(0x7fc00000); }

fn magnitudeBits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffff; }
fn isNegative(x: f32) -> bool { return bitcast<i32>(x) < 0; }
fn isFinite(x: f32) -> bool { return magnitudeBits(x) < 0x7f800000; }
fn isMinusInfinity(x: f32) -> bool { return bitcast<u32>(x) == 0xff800000; }
fn IsNaN_float32(x: f32) -> bool { return magnitudeBits(x) > 0x7f800000; }

fn withSignOf(size: f32, x: f32) -> f32 {
  return bitcast<f32>(magnitudeBits(size) | (bitcast<u32>(x) & 0x80000000));
}

// Integers in the order of the floats, with both zeros as 0.
fn orderOf(x: f32) -> i32 { return select(1, -1, isNegative(x)) * i32(magnitudeBits(x)); }
fn areOrdered(a: f32, b: f32) -> bool { return !(IsNaN_float32(a) | IsNaN_float32(b)); }

fn Equal_float32(a: f32, b: f32) -> bool { return areOrdered(a, b) & (orderOf(a) == orderOf(b)); }
fn Less_float32(a: f32, b: f32) -> bool { return areOrdered(a, b) & (orderOf(a) < orderOf(b)); }
fn LessOrEqual_float32(a: f32, b: f32) -> bool { return areOrdered(a, b) & (orderOf(a) <= orderOf(b)); }

// A NaN on either side passes on.
fn Min_float32(a: f32, b: f32) -> f32 { return select(a, b, IsNaN_float32(b) | Less_float32(b, a)); }
fn Max_float32(a: f32, b: f32) -> f32 { return select(a, b, IsNaN_float32(b) | Less_float32(a, b)); }
fn Clip_float32(x: f32, low: f32, high: f32) -> f32 { return Min_float32(Max_float32(x, low), high); }

fn Add_float32(a: f32, b: f32) -> f32 { return a + b; }
fn Sub_float32(a: f32, b: f32) -> f32 { return a - b; }
fn Mul_float32(a: f32, b: f32) -> f32 { return a * b; }
fn Square_float32(x: f32) -> f32 { return x * x; }
fn Cube_float32(x: f32) -> f32 { return x * x * x; }
fn Abs_float32(x: f32) -> f32 { return bitcast<f32>(magnitudeBits(x)); }
fn Neg_float32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ 0x80000000); }
fn Floor_float32(x: f32) -> f32 { return select(x, floor(x), isFinite(x)); }
fn Ceil_float32(x: f32) -> f32 { return select(x, ceil(x), isFinite(x)); }
fn Round_float32(x: f32) -> f32 { return select(x, round(x), isFinite(x)); }
fn Reciprocal_float32(x: f32) -> f32 { return Div_float32(1, x); }

// A normal number is its significand times 2 to the power of its exponent less 150.
fn exponentOf(x: f32) -> i32 { return i32(magnitudeBits(x) >> 23); }
fn significandOf(x: f32) -> u32 { return (bitcast<u32>(x) & 0x7fffff) | 0x800000; }
fn isNormal(x: f32) -> bool { return (exponentOf(x) > 0) & isFinite(x); }

// The integer nearest to a * 2^23 / b, for b <= a < 2 * b < 2^25. The estimate is a few units off,
// so its remainder fits a word, although the products wrap around.
fn nearestQuotient(a: u32, b: u32) -> u32 {
  let reciprocal = 1 / f32(b);
  let estimate = u32(f32(a) * reciprocal * 0x1p23f);
  let remainder = i32((a << 23) - estimate * b);
  let correction = i32(floor(f32(remainder) * reciprocal));
  return estimate + u32(correction) + u32(2 * (remainder - correction * i32(b)) > i32(b));
}

// Correctly rounded. A GPU's own division may be a few places off, and a Floor, a Cast or a
// quantisation would then lose a whole unit. It has no branch: an epilogue holds dozens of copies, and
// with branches SwiftShader takes minutes to compile one.
fn Div_float32(a: f32, b: f32) -> f32 {
  let sign = (bitcast<u32>(a) ^ bitcast<u32>(b)) & 0x80000000;
  let borrow = u32(significandOf(a) < significandOf(b));
  let exponent = exponentOf(a) - exponentOf(b) + 127 - i32(borrow);
  let significand = nearestQuotient(significandOf(a) << borrow, significandOf(b));
  let exact = fromBits(sign | min((u32(exponent - 1) << 23) + significand, 0x7f800000u));
  let byZero = select(fromBits(sign | 0x7f800000), notANumber(), (magnitudeBits(a) == 0) | IsNaN_float32(a));
  let other = select(a / b, byZero, magnitudeBits(b) == 0);
  return select(other, exact, isNormal(a) & isNormal(b) & (exponent > 0));
}

fn Sign_float32(x: f32) -> f32 {
  return select(withSignOf(1, x), x, magnitudeBits(x) == 0 || IsNaN_float32(x));
}

fn Sqrt_float32(x: f32) -> f32 {
  if (magnitudeBits(x) == 0) { return x; }
  if (isNegative(x)) { return notANumber(); }
  return select(x, sqrt(x), isFinite(x));
}

fn PowHalf_float32(x: f32) -> f32 {
  return select(Abs_float32(Sqrt_float32(x)), infinity(), isMinusInfinity(x));
}

fn Relu_float32(x: f32) -> f32 { return select(x, 0, Less_float32(x, 0)); }
fn PRelu_float32(x: f32, slope: f32) -> f32 { return select(x, x * slope, Less_float32(x, 0)); }
fn HardSigmoid_float32(x: f32, alpha: f32, beta: f32) -> f32 {
  return Clip_float32(x * alpha + beta, 0, 1);
}
fn HardSwish_float32(x: f32) -> f32 { return x * HardSigmoid_float32(x, 1.0 / 6, 0.5); }
