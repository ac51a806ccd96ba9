// Buffers hold the very bytes of their tensors. These give each dtype a WGSL type, convert between
// that and the stored bits, and implement Cast.

alias float32 = f32;
alias float16 = f32;
@each(T: int8 int16 int32 int4)
alias T = i32;
@each(T: uint8 uint16 uint32 uint4)
alias T = u32;
// The low word, and then the high one.
@each(T: int64 uint64)
alias T = vec2u;

@each(T: float32 int32 uint8 uint16 uint32 uint4)
fn decode_T(bits: u32) -> T { return bitcast<T>(bits); }
fn decode_int16(bits: u32) -> i32 { return i32(bits << 16) >> 16; }
fn decode_int8(bits: u32) -> i32 { return i32(bits << 24) >> 24; }
fn decode_int4(bits: u32) -> i32 { return i32(bits << 28) >> 28; }
fn decode_bool(bits: u32) -> bool { return bits != 0; }
@each(T: int64 uint64)
fn decode_T(bits: vec2u) -> T { return bits; }

@each(T: float32 int32 uint32)
fn encode_T(x: T) -> u32 { return bitcast<u32>(x); }
@each(T: int16 uint16)
fn encode_T(x: T) -> u32 { return u32(x) & 0xffff; }
@each(T: int8 uint8 bool)
fn encode_T(x: T) -> u32 { return u32(x) & 0xff; }
@each(T: int4 uint4)
fn encode_T(x: T) -> u32 { return u32(x) & 0xf; }
@each(T: int64 uint64)
fn encode_T(x: T) -> vec2u { return x; }

fn decode_float16(bits: u32) -> f32 { return unpack2x16float(bits).x; }

// The built-in conversion may round either way, and make anything of a number that is too large.
fn encode_float16(x: f32) -> u32 {
  let size = magnitudeBits(x);
  let rebiased = size - (112u << 23);
  var half = min((rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13, 0x7c00u);
  if (size < (113u << 23)) { half = u32(round(abs(x) * 0x1p24f)); }
  return select(half, 0x7e00u, IsNaN_float32(x)) | ((bitcast<u32>(x) >> 16) & 0x8000);
}

// Four elements in one access.

@each(T: float32 int32 uint32)
fn decodeQuad_T(bits: vec4u) -> vec4<T> { return bitcast<vec4<T>>(bits); }
fn decodeQuad_float16(bits: vec2u) -> vec4f {
  return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y));
}
fn decodeQuad_uint8(bits: u32) -> vec4u { return (vec4u(bits) >> (8 * STEPS)) & vec4u(0xff); }
fn decodeQuad_int8(bits: u32) -> vec4i { return vec4i(vec4u(bits) << (24 - 8 * STEPS)) >> vec4u(24); }
fn decodeQuad_bool(bits: u32) -> vec4<bool> { return decodeQuad_uint8(bits) != vec4u(); }

@each(T: float32 int32 uint32)
fn encodeQuad_T(x: vec4<T>) -> vec4u { return bitcast<vec4u>(x); }
@each(T: int8 uint8)
fn encodeQuad_T(x: vec4<T>) -> u32 { return dot(vec4u(x) & vec4u(0xff), vec4u(1) << (8 * STEPS)); }
fn encodeQuad_float16(x: vec4f) -> vec2u {
  let low = vec2u(encode_float16(x.x), encode_float16(x.z));
  return low | (vec2u(encode_float16(x.y), encode_float16(x.w)) << vec2u(16));
}

// A Cast's result is stored at once, which rounds or wraps it to a narrow dtype.

@each(T: float32 float16 bool int8 uint8 int16 uint16 int32 uint32)
@each(F: float32 float16)
fn Cast_T_F(x: T) -> f32 { return f32(x); }

@each(F: float32 float16)
fn Cast_int64_F(x: vec2u) -> f32 {
  let size = Abs_int64(x);
  let value = f32(size.y) * 0x1p32f + f32(size.x);
  return select(value, -value, i32(x.y) < 0);
}

@each(T: bool int8 uint8 int16 uint16 int32 uint32)
fn Cast_T_int32(x: T) -> i32 { return i32(x); }
fn Cast_int64_int32(x: vec2u) -> i32 { return i32(x.x); }

@each(F: float32 float16)
fn Cast_F_int32(x: f32) -> i32 {
  if (IsNaN_float32(x)) { return 0; }
  if (magnitudeBits(x) < 0x4f000000) { return i32(x); }
  return select(0x7fffffffi, i32(-0x80000000), isNegative(x));
}

@each(T: float32 float16 bool int8 uint8 int16 uint16 int32 uint32 int64)
@each(N: int8 uint8 int16 uint16)
fn Cast_T_N(x: T) -> N { return N(Cast_T_int32(x)); }

@each(T: bool int8 uint8 int16 uint16 int32)
fn Cast_T_int64(x: T) -> vec2u { return vec2u(u32(x), u32(i32(x) >> 31)); }
fn Cast_int64_int64(x: vec2u) -> vec2u { return x; }

@each(F: float32 float16)
fn Cast_F_int64(x: f32) -> vec2u {
  if (IsNaN_float32(x)) { return vec2u(); }
  if (magnitudeBits(x) >= 0x5f000000) {
    return select(vec2u(0xffffffff, 0x7fffffff), vec2u(0, 0x80000000), isNegative(x));
  }
  let high = floor(abs(x) * 0x1p-32f);
  let size = vec2u(u32(abs(x) - high * 0x1p32f), u32(high));
  return select(size, Neg_int64(size), isNegative(x));
}

@each(T: bool int8 uint8 int16 uint16 int32 uint32)
fn Cast_T_bool(x: T) -> bool { return bool(x); }
fn Cast_int64_bool(x: vec2u) -> bool { return any(x != vec2u()); }
@each(F: float32 float16)
fn Cast_F_bool(x: f32) -> bool { return magnitudeBits(x) != 0; }
