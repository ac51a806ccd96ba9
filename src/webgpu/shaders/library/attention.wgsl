// What the forms of heddle.FusedAttention share. Scores never leave a workgroup: it goes through the
// keys a block at a time, and rescales its sums whenever a query's largest score has grown.
//
// The queries that share a head of keys take turns, position by position, and are called rows here.
// A workgroup takes some rows and one of the `parts` of their keys. If there are several, each gives
// its sums as they are, followed by their peak and their total weight, for attention_join.wgsl.

struct AttentionParameters {
  queries: vec4u,
  keys: vec4u,
  values: vec4u,
  bias: vec4u,
  result: vec4u,
  keyHeads: u32,
  // The query heads that share a head of keys.
  sharing: u32,
  queryCount: u32,
  keyCount: u32,
  keySize: u32,
  valueSize: u32,
  biasStride: u32,
  startStride: u32,
  window: i32,
  parts: u32,
  partStride: u32,
  scale: f32,
  softcap: f32,
  // The bits of a negative float, which are larger the lower it is.
  fill: u32,
}

const LOWEST = -0x1.fffffep127f;

// Scores are kept as bits, since WGSL's floats need not hold these.
const HIDDEN = 0xff800000u;
const SPOILT = 0x7fc00000u;

// What a workgroup does.
struct Task {
  item: u32,
  keyHead: u32,
  firstRow: u32,
  part: u32,
  firstKey: u32,
  endKey: u32,
}

fn rowCount() -> u32 { return u.p.sharing * u.p.queryCount; }

// The keys from the first up to the last that a row sees.
fn visibleKeys(item: u32, row: u32) -> vec2u {
  if (!HAS_IN4) { return vec2u(0, u.p.keyCount); }
  let far = Cast_int32_int64(1 << 30);
  let start = i32(Max_int64(Min_int64(load4(item * u.p.startStride), far), Neg_int64(far)).x);
  let end = start + i32(min(row, rowCount() - 1) / u.p.sharing) + 1;
  let first = select(0, end - u.p.window, u.p.window >= 0);
  return vec2u(clamp(vec2i(first, end), vec2i(), vec2i(i32(u.p.keyCount))));
}

// For workgroups that take `rows` rows, and keys in blocks of `block`. The last rows come first, since
// under a causal mask they take longest.
fn taskOf(group: u32, rows: u32, block: u32) -> Task {
  let tiles = (rowCount() + rows - 1) / rows;
  let slices = u.count / tiles;
  let firstRow = (tiles - 1 - group / slices) * rows;
  let keyHead = group % slices % u.p.keyHeads;
  let part = group % slices / u.p.keyHeads % u.p.parts;
  let item = group % slices / u.p.keyHeads / u.p.parts;
  let first = visibleKeys(item, firstRow).x;
  let end = visibleKeys(item, firstRow + rows - 1).y;
  let share = (end - first + u.p.parts * block - 1) / (u.p.parts * block) * block;
  return Task(item, keyHead, firstRow, part, first + part * share, min(first + (part + 1) * share, end));
}

// Where a row starts in the queries, the bias or the result. Past the last, it is that one.
fn startOfRow(tensor: vec4u, task: Task, row: u32) -> u32 {
  let inside = min(row, rowCount() - 1);
  return headRow(tensor, task.item, task.keyHead * u.p.sharing + inside % u.p.sharing, inside / u.p.sharing);
}

// Quads of a row, a key and a value, with zeros past their ends.

fn queryAt(start: u32, k: u32) -> vec4f {
  return select(vec4f(), quad0(start + k, 1) * u.p.scale, k + STEPS < vec4u(u.p.keySize));
}

fn keyAt(task: Task, key: u32, k: u32) -> vec4f {
  let start = headRow(u.p.keys, task.item, task.keyHead, min(key, task.endKey - 1));
  return select(vec4f(), quad1(start + k, 1), k + STEPS < vec4u(u.p.keySize));
}

fn valueAt(task: Task, key: u32, column: u32) -> vec4f {
  let start = headRow(u.p.values, task.item, task.keyHead, min(key, task.endKey - 1));
  return select(vec4f(), quad2(start + column, 1), key < task.endKey);
}

// What scores need to know of four adjacent rows.
struct RowMasks { firstKey: vec4u, endKey: vec4u, bias: vec4u }

fn masksOf(task: Task, firstRow: u32) -> RowMasks {
  var masks: RowMasks;
  @unroll(r, 4) {
    let visible = visibleKeys(task.item, firstRow + r);
    masks.firstKey[r] = visible.x;
    masks.endKey[r] = min(visible.y, task.endKey);
    masks.bias[r] = startOfRow(u.p.bias, task, firstRow + r);
  }
  return masks;
}

fn areFinite(bits: vec4u) -> vec4<bool> { return (bits & vec4u(0x7fffffff)) < vec4u(0x7f800000); }

// The scores of four rows for one key, from their products.
fn scoresOf(masks: RowMasks, key: u32, products: vec4f) -> vec4u {
  var capped = products;
  @when(CAPS) {
    @unroll(r, 4) { capped[r] = Tanh_float32(products[r] / u.p.softcap) * u.p.softcap; }
  }
  var scores = bitcast<vec4u>(capped);
  if (HAS_IN3) {
    let at = masks.bias + min(key, u.p.keyCount - 1) * u.p.biasStride;
    let bias = vec4f(load3(at.x), load3(at.y), load3(at.z), load3(at.w));
    let hides = (bitcast<vec4u>(bias) == vec4u(HIDDEN)) & areFinite(scores);
    scores = select(bitcast<vec4u>(capped + bias), vec4u(HIDDEN), hides);
    if (FILLS) {
      scores = select(scores, bitcast<vec4u>(bias), bitcast<vec4u>(bias) >= vec4u(u.p.fill));
    }
  }
  return select(vec4u(HIDDEN), scores, (vec4u(key) >= masks.firstKey) & (vec4u(key) < masks.endKey));
}

// For the search for their peak.
fn finiteScores(scores: vec4u) -> vec4f {
  return select(vec4f(LOWEST), bitcast<vec4f>(scores), areFinite(scores));
}

// exp(a - b) for a <= b. Halving keeps the difference finite.
fn decay(a: vec4f, b: vec4f) -> vec4f { return exp(2 * max(0.5 * a - 0.5 * b, vec4f(-60))); }

// A score that is NaN or too large spoils its row.
fn weightsOf(scores: vec4u, peaks: vec4f) -> vec4f {
  let special = select(vec4u(SPOILT), vec4u(), scores == vec4u(HIDDEN));
  return select(bitcast<vec4f>(special), decay(finiteScores(scores), peaks), areFinite(scores));
}

// UNDEFINED_ROWS is as in ops/nn/fused_attention.h.
fn weightedMeans(sums: vec4f, total: f32) -> vec4f {
  let isHidden = magnitudeBits(total) == 0;
  if (!isHidden && isFinite(total)) { return sums / total; }
  let isZero = UNDEFINED_ROWS == 2 || u.p.keyCount == 0 || (UNDEFINED_ROWS == 1 && isHidden);
  return vec4f(select(notANumber(), 0, isZero));
}

// Where a part's peak and total follow its sums.
fn statisticsColumn() -> u32 { return (u.p.valueSize + 3) & ~3u; }

fn emitRow(task: Task, row: u32, column: u32, sums: vec4f, peak: f32, total: f32) {
  if (row >= rowCount() || column >= u.p.valueSize) { return; }
  let start = task.part * u.p.partStride + startOfRow(u.p.result, task, row);
  let stored = select(sums, weightedMeans(sums, total), u.p.parts == 1);
  storeQuad0(start + column, stored, u.p.valueSize - column);
  if (u.p.parts > 1 && column == 0) {
    storeQuad0(start + statisticsColumn(), vec4f(peak, total, 0, 0), 4);
  }
}
