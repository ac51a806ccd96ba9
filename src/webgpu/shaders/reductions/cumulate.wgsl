// Running sums or products: COMBINE is the function, and NEUTRAL what it starts from. Each lane takes
// a stretch of its line, and starts from the totals of the stretches before it.

struct Parameters { count: u32, stride: u32 }

const THREADS = LANE_THREADS;

var<workgroup> stretchTotals: array<In0, THREADS>;

fn placeOf(line: u32, j: u32) -> u32 {
  let position = select(j, u.p.count - 1 - j, REVERSE);
  return (line / u.p.stride * u.p.count + position) * u.p.stride + line % u.p.stride;
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let stretch = (u.p.count + u.lanes - 1) / u.lanes;
  let first = lane.first * stretch;
  let end = select(min(first + stretch, u.p.count), 0, lane.end == 0);

  var total = In0(NEUTRAL);
  if (u.lanes > 1) {
    var own = total;
    for (var j = first; j < end; j++) { own = COMBINE(own, load0(placeOf(lane.line, j))); }
    stretchTotals[thread] = own;
    workgroupBarrier();
    for (var back = lane.first; back > 0; back--) {
      total = COMBINE(total, stretchTotals[thread - back * u.laneStride]);
    }
  }
  for (var j = first; j < end; j++) {
    let i = placeOf(lane.line, j);
    let next = COMBINE(total, load0(i));
    store0(i, select(next, total, EXCLUSIVE));
    total = next;
  }
}
