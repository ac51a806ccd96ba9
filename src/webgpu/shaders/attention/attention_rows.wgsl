// Attention for a few queries, as a decoder's token has: a workgroup takes four rows. For a block of
// keys, first a few neighbouring threads score each key, and then each thread sums a quad of the
// values' columns over a share of the keys. Either way, neighbours read neighbouring quads.

alias Parameters = AttentionParameters;
alias Absent4 = int64;

const THREADS = 128u;
const KEY_LANES = THREADS / BLOCK;
// VALUE_QUADS is a power of two that covers a value.
const VALUE_LANES = THREADS / VALUE_QUADS;

var<workgroup> blockWeights: array<vec4f, BLOCK>;

fn cooperate(group: u32, thread: u32) {
  let task = taskOf(group, 4, BLOCK);
  let masks = masksOf(task, task.firstRow);
  var queries: vec4u;
  @unroll(r, 4) { queries[r] = startOfRow(u.p.queries, task, task.firstRow + r); }
  let column = thread % VALUE_QUADS * 4;

  var peaks = vec4f(LOWEST);
  // The thread's share of each row's.
  var totals = vec4f();
  var sums = mat4x4f();
  for (var block = task.firstKey; block < task.endKey; block += BLOCK) {
    let key = block + thread / KEY_LANES;
    var products = vec4f();
    for (var k = thread % KEY_LANES * 4; k < u.p.keySize; k += 4 * KEY_LANES) {
      let quad = keyAt(task, key, k);
      @unroll(r, 4) { products[r] += dot(quad, queryAt(queries[r], k)); }
    }
    let scores = scoresOf(masks, key, across_vec4f(ReduceSum, thread, KEY_LANES, 1, products));
    let before = peaks;
    peaks = across_vec4f(ReduceMax, thread, BLOCK, KEY_LANES, max(before, finiteScores(scores)));
    if (thread % KEY_LANES == 0) { blockWeights[thread / KEY_LANES] = weightsOf(scores, peaks); }
    workgroupBarrier();

    let rescaling = decay(before, peaks);
    totals *= rescaling;
    @unroll(r, 4) { sums[r] *= rescaling[r]; }
    for (var j = thread / VALUE_QUADS; j < BLOCK; j += VALUE_LANES) {
      let weights = blockWeights[j];
      let value = valueAt(task, block + j, column);
      totals += weights;
      @unroll(r, 4) { sums[r] += weights[r] * value; }
    }
    workgroupBarrier();
  }

  totals = across_vec4f(ReduceSum, thread, VALUE_LANES, VALUE_QUADS, totals);
  for (var r = 0u; r < min(4, rowCount() - task.firstRow); r++) {
    let rowSums = across_vec4f(ReduceSum, thread, VALUE_LANES, VALUE_QUADS, sums[0]);
    if (thread < VALUE_QUADS) { emitRow(task, task.firstRow + r, column, rowSums, peaks[r], totals[r]); }
    sums = mat4x4f(sums[1], sums[2], sums[3], sums[3]);
  }
}
