// Exact products of bytes, for library/product.wgsl; byte_ops.h lists their operands. A step of
// the depth is a word of four signed bytes, so an unsigned factor and its zero point are shifted down
// by SHIFT0 or SHIFT1, which is 128. A byte less its zero point has nine bits, so the bytes are
// multiplied as they are, and the zero points are taken off afterwards:
//
//   Σ (a - za) (b - zb) = Σ a b - zb Σ a - za Σ b + depth za zb
//
// The shader has `bytes`, that depth, among its parameters. Views 0 to 2 broadcast the zero points and
// the offset to the result.

fn dotOfBytes(a: u32, b: u32) -> i32 {
  @when(PACKED_DOT) { return dot4I8Packed(a, b); }
  @when(!PACKED_DOT) { return dot(decodeQuad_int8(a), decodeQuad_int8(b)); }
}

fn dotsOfBytes(a: vec4u, b: vec4u) -> vec4i {
  return vec4i(dotOfBytes(a.x, b.x), dotOfBytes(a.y, b.y), dotOfBytes(a.z, b.z), dotOfBytes(a.w, b.w));
}

fn dotOfQuads(a: vec4u, b: vec4u) -> i32 { return dot(dotsOfBytes(a, b), vec4i(1)); }

const ONE_IN_EACH_BYTE = 0x01010101u;
fn sumOfBytes(quad: vec4u) -> i32 { return dotOfQuads(quad, vec4u(ONE_IN_EACH_BYTE)); }
fn shiftedDown(quad: vec4u, shift: u32) -> vec4u { return quad ^ vec4u(shift * ONE_IN_EACH_BYTE); }

// Sixteen bytes from any byte on.
@each(W: word0 word1)
fn bytesFrom_W(i: u32) -> vec4u {
  let low = vec4u(W(i / 4), W(i / 4 + 1), W(i / 4 + 2), W(i / 4 + 3));
  let high = vec4u(low.yzw, W(i / 4 + 4));
  let shift = vec4u(i % 4 * 8);
  return (low >> shift) | ((high << vec4u(1)) << (31 - shift));
}

// In the TILED form, the sum of each line of the tiles, gathered as they are filled.
var<workgroup> sums_left: array<atomic<i32>, TILE_ROWS>;
var<workgroup> sums_right: array<atomic<i32>, TILE_COLUMNS>;

@each(S: left right)
fn addToLine_S(line: u32, quad: vec4u) { @when(TILED) { atomicAdd(&sums_S[line], sumOfBytes(quad)); } }

// A factor's sums count only if the other has a zero point.
const NEEDS_SUMS0 = HAS_IN3 || SHIFT1 != 0;
const NEEDS_SUMS1 = HAS_IN2 || SHIFT0 != 0;

fn sumsOfRow(row: u32) -> vec4i { return vec4i(atomicLoad(&sums_left[row % TILE_ROWS])); }

fn sumsOfColumns(column: u32) -> vec4i {
  var sums: vec4i;
  @unroll(j, 4) { sums[j] = atomicLoad(&sums_right[column % TILE_COLUMNS + j]); }
  return sums;
}

fn leftZeroAt(i: u32) -> i32 { return i32(load2(locate(0, i))); }

// What some of the depth adds to the four elements from i on, given its products and the sums of
// operands 0 and 1. The share that is `first` also adds what belongs to the whole.
fn shareOfSums(i: u32, products: vec4i, sums0: vec4i, sums1: vec4i, first: bool) -> vec4i {
  var share = products;
  @unroll(j, 4) {
    let zero0 = leftZeroAt(i + j) - SHIFT0;
    let zero1 = i32(load3(locate(1, i + j))) - SHIFT1;
    share[j] -= zero1 * sums0[j] + zero0 * sums1[j];
    if (first) { share[j] += i32(u.p.bytes) * zero0 * zero1 + i32(load4(locate(2, i + j))); }
  }
  return share;
}
