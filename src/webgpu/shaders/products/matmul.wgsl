// Stacks of strided matrices, in either FORM of library/product.wgsl. Views 0 and 1 give where each
// matrix of a factor starts. Operand 2 has a bias for each row, if this is a pointwise convolution,
// and view 2 gives where a matrix's biases start.

struct Parameters {
  sizes: ProductSizes,
  leftRowStride: u32,
  leftDepthStride: u32,
  rightDepthStride: u32,
  rightColumnStride: u32,
}

var<private> starts: vec3u;

fn enterBatch(batch: u32) {
  starts = vec3u(locate(0, batch), locate(1, batch), 0);
  if (HAS_IN2) { starts.z = locate(2, batch); }
}

fn rowAt(row: u32) -> Row { return starts.x + row * u.p.leftRowStride; }
fn columnAt(column: u32) -> Column { return starts.y + column * u.p.rightColumnStride; }

fn leftAt(row: Row, k: u32) -> Quad {
  let stride = select(u.p.leftDepthStride, u.p.leftRowStride, LEFT_ORDER == ACROSS);
  return quad0(row + k * u.p.leftDepthStride, stride);
}

fn rightAt(column: Column, k: u32) -> Quad {
  let stride = select(u.p.rightDepthStride, u.p.rightColumnStride, RIGHT_ORDER == ACROSS);
  return quad1(column + k * u.p.rightDepthStride, stride);
}

fn emit(batch: u32, row: u32, column: u32, sums: vec4f) {
  let biased = select(sums, sums + load2(starts.z + row), HAS_IN2 && part == 0);
  storeSums((batch * u.p.sizes.rows + row) * u.p.sizes.columns + column, column, biased);
}

fn cooperate(group: u32, thread: u32) { FORM(group, thread); }
