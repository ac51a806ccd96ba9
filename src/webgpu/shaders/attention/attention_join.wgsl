// Joins the parts into which attention has split the keys; see library/attention.wgsl. A line of
// library/lanes.wgsl is a quad of the result, and runs through the parts.

struct Parameters {
  result: vec4u,
  heads: u32,
  queryCount: u32,
  keyCount: u32,
  valueSize: u32,
  partStride: u32,
}

const THREADS = LANE_THREADS;

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let quads = statisticsColumn() / 4;
  let row = lane.line / quads;
  let column = lane.line % quads * 4;
  let start = row * (statisticsColumn() + 4);

  var peak = LOWEST;
  for (var j = lane.first; j < lane.end; j += u.lanes) {
    peak = max(peak, quad0(j * u.p.partStride + start + statisticsColumn(), 1).x);
  }
  peak = acrossLanes(ReduceMax, lane, peak);

  var sums = vec4f();
  var total = 0.0;
  for (var j = lane.first; j < lane.end; j += u.lanes) {
    let statistics = quad0(j * u.p.partStride + start + statisticsColumn(), 1);
    let rescaling = decay(statistics.xxxx, vec4f(peak));
    sums += rescaling * quad0(j * u.p.partStride + start + column, 1);
    total += rescaling.x * statistics.y;
  }
  let means = weightedMeans(sumOfLanes_vec4f(lane, sums), acrossLanes(ReduceSum, lane, total));

  let head = row / u.p.queryCount;
  let place = headRow(u.p.result, head / u.p.heads, head % u.p.heads, row % u.p.queryCount);
  if (lane.leads) { storeQuad0(place + column, means, u.p.valueSize - column); }
}
