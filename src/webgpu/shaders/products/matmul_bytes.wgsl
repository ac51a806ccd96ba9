// Stacks of matrices of library/bytes.wgsl, in either FORM. Both factors have the depth along their
// rows, which may be IN_QUADS of words. Views 3 and 4 give where each matrix of a factor starts.
//
// A DYNAMIC product has the scale and the zero point of library/dynamic.wgsl, and multiplies its sums by
// that scale and by those of the columns, which are operand 5. If it QUANTIZES, operand 0 has floats.

struct Parameters { sizes: ProductSizes, bytes: u32 }

alias Factor = u32;
alias Sum = i32;
alias Stored = STORED;

const LEFT_ORDER = ALONG;
const RIGHT_ORDER = ALONG;

fn multiplyAdd(sums: vec4i, left: u32, right: Quad) -> vec4i {
  return sums + dotsOfBytes(Quad(left), right);
}
fn observe_left(line: u32, quad: Quad) { if (NEEDS_SUMS0) { addToLine_left(line, quad); } }
fn observe_right(line: u32, quad: Quad) { if (NEEDS_SUMS1) { addToLine_right(line, quad); } }

var<private> starts: vec2u;

fn enterBatch(batch: u32) { starts = vec2u(locate(3, batch), locate(4, batch)); }
fn rowAt(row: u32) -> Row { return starts.x + row * u.p.bytes; }
fn columnAt(column: u32) -> Column { return starts.y + column * u.p.bytes; }

// A quad that starts at step k, with zeros in the bytes past the depth.
fn withinDepth(k: u32, quad: Quad) -> Quad {
  let counts = Quad(u.p.bytes) - min(4 * (k + STEPS), Quad(u.p.bytes));
  return select(quad & ((Quad(1) << (8 * counts)) - 1), quad, counts >= Quad(4));
}

fn leftAt(row: Row, k: u32) -> Quad {
  @when(QUANTIZES) { return shiftedDown(Quad(ownBytes[k], ownBytes[k + 1], ownBytes[k + 2], ownBytes[k + 3]), SHIFT0); }
  @when(!QUANTIZES) {
    @when(IN_QUADS) { return shiftedDown(words0(row / 16 + k / 4), SHIFT0); }
    @when(!IN_QUADS) { return withinDepth(k, shiftedDown(bytesFrom_word0(row + 4 * k), SHIFT0)); }
  }
}

fn leftZeroAt(i: u32) -> i32 {
  @when(DYNAMIC) { return dynamicScaling.zeroPoint; }
  @when(!DYNAMIC) { return i32(load2(locate(0, i))); }
}

fn storeScaled(i: u32, column: u32, sums: vec4i) {
  @when(DYNAMIC) { storeSums(i, column, vec4f(sums) * (dynamicScaling.scale * quad5(column, 1))); }
  @when(!DYNAMIC) { storeSums(i, column, sums); }
}

fn rightAt(column: Column, k: u32) -> Quad {
  @when(IN_QUADS) { return shiftedDown(words1(column / 16 + k / 4), SHIFT1); }
  @when(!IN_QUADS) { return withinDepth(k, shiftedDown(bytesFrom_word1(column + 4 * k), SHIFT1)); }
}

fn placeOf(batch: u32, row: u32, column: u32) -> u32 {
  return (batch * u.p.sizes.rows + row) * u.p.sizes.columns + column;
}

fn emit(batch: u32, row: u32, column: u32, products: vec4i) {
  let i = placeOf(batch, row, column);
  @when(TILED) {
    storeScaled(i, column, shareOfSums(i, products, sumsOfRow(row), sumsOfColumns(column), part == 0));
  }
}

// In place of the library's: without tiles, each thread sums the bytes that it has read.
fn multiplyRows(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let at = rowQuadOf(lane.line);
  enterBatch(at.batch);
  var products = vec4i();
  var rowSum = 0;
  var columnSums = vec4i();
  for (var k = 4 * lane.first; k < 4 * lane.end; k += 4 * u.lanes) {
    let left = leftAt(rowAt(at.row), k);
    rowSum += sumOfBytes(left);
    @unroll(j, 4) {
      let right = rightAt(columnAt(min(at.column + j, u.p.sizes.columns - 1)), k);
      products[j] += dotOfQuads(left, right);
      columnSums[j] += sumOfBytes(right);
    }
  }
  let i = placeOf(at.batch, at.row, at.column);
  let sums = sumOfLanes_vec4i(lane, shareOfSums(i, products, vec4i(rowSum), columnSums, lane.leads));
  if (lane.leads) { storeScaled(i, at.column, sums); }
}

fn cooperate(group: u32, thread: u32) {
  @when(DYNAMIC) {
    @when(QUANTIZES) { quantizeInWorkgroup(thread, u.p.bytes); }
    @when(!QUANTIZES) { loadScaling(u.p.sizes.rows * u.p.bytes); }
  }
  FORM(group, thread);
}
