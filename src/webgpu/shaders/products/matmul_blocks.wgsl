// MatMulNBits. The operands are the rows, the weights of BITS bits, the scale and the zero point of
// each BLOCK, and the bias. A tiled FORM expands each weight once into workgroup memory. The form
// for few rows is its own.

struct Parameters { sizes: ProductSizes, blocks: u32 }

const LEFT_ORDER = ALONG;
const RIGHT_ORDER = ALONG;
const PER_WORD = 32 / BITS;

// A weight is put at the top of the mantissa of OFFSET, which converts it without arithmetic.
const OFFSET = f32(1u << BITS);

// Four weights from bit `first` of a word on, each plus OFFSET.
fn offsetWeights(word: u32, first: u32) -> vec4f {
  let weights = (vec4u(word) >> (first + BITS * STEPS)) & vec4u((1u << BITS) - 1);
  return bitcast<vec4f>((weights << vec4u(23 - BITS)) | vec4u(bitcast<u32>(OFFSET)));
}

fn scaleAt(column: u32, k: u32) -> f32 { return load2(column * u.p.blocks + k / BLOCK); }

fn offsetZeroAt(column: u32, k: u32) -> f32 {
  const PER_BYTE = 8 / BITS;
  let block = k / BLOCK;
  if (!HAS_IN3) { return 1.5 * OFFSET; }
  if (!PACKED_ZEROS) { return OFFSET + f32(load3(column * u.p.blocks + block)); }
  let packed = load3(column * ((u.p.blocks + PER_BYTE - 1) / PER_BYTE) + block / PER_BYTE);
  return OFFSET + f32(extractBits(u32(packed), block % PER_BYTE * BITS, BITS));
}

fn enterBatch(batch: u32) {}
fn rowAt(row: u32) -> Row { return row * u.p.sizes.depth; }
fn columnAt(column: u32) -> Column { return column; }
fn leftAt(row: Row, k: u32) -> Quad { return quad0(row + k, 1); }

fn rightAt(column: Column, k: u32) -> Quad {
  let word = word1(column * u.p.blocks * (BLOCK / PER_WORD) + k / PER_WORD);
  return (offsetWeights(word, k % PER_WORD * BITS) - offsetZeroAt(column, k)) * scaleAt(column, k);
}

fn emit(batch: u32, row: u32, column: u32, sums: vec4f) {
  let biased = select(sums, sums + quad4(column, 1), HAS_IN4 && part == 0);
  storeSums(row * u.p.sizes.columns + column, column, biased);
}

// In place of the library's. A thread takes a stretch of STRETCH_QUADS quads at a time, which lies in
// one block. It reads the activations once for four columns, and each column's weights in one load.
fn multiplyRows(group: u32, thread: u32) {
  const STRETCH = 4 * STRETCH_QUADS;
  let lane = laneOf(group, thread);
  let at = rowQuadOf(lane.line);
  let row = rowAt(at.row);
  var sums = vec4f();
  for (var stretch = lane.first; stretch < lane.end; stretch += u.lanes) {
    let k = stretch * STRETCH;
    var x: array<vec4f, STRETCH_QUADS>;
    @unroll(q, STRETCH_QUADS) {
      x[q] = leftAt(row, k + 4 * q);
      @when(IS_RAGGED) { x[q] = upTo(u.p.sizes.depth, ALONG, k + 4 * q, x[q]); }
    }
    @unroll(j, 4) {
      let column = min(at.column + j, u.p.sizes.columns - 1);
      let words = words1(column * u.p.blocks * (BLOCK / STRETCH) + stretch);
      let zero = offsetZeroAt(column, k);
      var products = vec4f();
      @unroll(q, STRETCH_QUADS) {
        let weights = offsetWeights(words[4 * q / PER_WORD], 4 * q % PER_WORD * BITS) - zero;
        products = fma(x[q], weights, products);
      }
      sums[j] = fma(dot(products, vec4f(1)), scaleAt(column, k), sums[j]);
    }
  }
  sums = sumOfLanes_vec4f(lane, sums);
  if (lane.leads) { emit(0, at.row, at.column, sums); }
}

fn cooperate(group: u32, thread: u32) { FORM(group, thread); }
