// The product of each row with its own expert's weights. The operands are the rows, the weights, the
// scale and the zero point of each BLOCK, the bias, and the experts. Without scales the weights are
// floats. A line is one element of the result, and a lane takes PER_WORD steps of the depth at a time.

struct Parameters { columns: u32, depth: u32, blocks: u32 }

const THREADS = LANE_THREADS;
const PER_WORD = 32 / BITS;

fn zeroPointAt(column: u32, block: u32) -> f32 {
  const PER_BYTE = max(8 / BITS, 1u);
  if (!HAS_IN3) { return f32(1u << (BITS - 1)); }
  let packed = load3(column * ((u.p.blocks + PER_BYTE - 1) / PER_BYTE) + block / PER_BYTE);
  return f32(extractBits(u32(packed), block % PER_BYTE * BITS, BITS));
}

// `row` is where the row starts, and `column` counts through all experts.
fn productOfWord(row: u32, column: u32, k: u32) -> f32 {
  if (!HAS_IN2) { return load0(row + k) * f32(load1(column * u.p.depth + k)); }
  var sum = 0.0;
  @when(IS_QUANTIZED) {
    let word = word1(column * u.p.blocks * (BLOCK / PER_WORD) + k / PER_WORD);
    let zero = zeroPointAt(column, k / BLOCK);
    for (var j = 0u; j < min(PER_WORD, u.p.depth - k); j++) {
      sum += load0(row + k + j) * (f32(extractBits(word, j * BITS, BITS)) - zero);
    }
  }
  return sum * load2(column * u.p.blocks + k / BLOCK);
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let row = lane.line / u.p.columns;
  let column = load5(row).x * u.p.columns + lane.line % u.p.columns;
  var sum = 0.0;
  for (var j = lane.first; j < lane.end; j += u.lanes) {
    sum += productOfWord(row * u.p.depth, column, j * PER_WORD);
  }
  sum = acrossLanes(ReduceSum, lane, sum);
  if (HAS_IN4) { sum += load4(column); }
  if (lane.leads) { store0(lane.line, sum); }
}
