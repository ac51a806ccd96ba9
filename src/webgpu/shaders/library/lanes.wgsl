// Reductions over lines of elements. A workgroup takes several lines, and gives each `u.lanes`
// threads, a power of two. One pipeline so serves a single long line and a million short ones.

const LANE_THREADS = 256u;

struct Lane {
  thread: u32,
  line: u32,
  // The thread takes every `u.lanes`th element from `first` up to `end`. Past the last line, it takes
  // none, but still has to reach the barriers.
  first: u32,
  end: u32,
  // Whether it is the one to store the line's result.
  leads: bool,
}

fn laneOf(group: u32, thread: u32) -> Lane {
  let linesPerGroup = LANE_THREADS / u.lanes;
  let line = group * linesPerGroup + select(thread % linesPerGroup, thread / u.lanes, u.laneStride == 1);
  let first = thread / u.laneStride % u.lanes;
  let isLive = line < u.lines;
  return Lane(thread, min(line, u.lines - 1), first, select(0, u.lineLength, isLive), isLive && first == 0);
}

const ReduceSum = 0;
const ReduceMean = 1;
const ReduceProd = 2;
const ReduceMax = 3;
const ReduceMin = 4;
// Of u32.
const ReduceLeast = 5;

fn neutralOf(reduction: u32) -> f32 { return array(0, 0, 1, minusInfinity(), infinity())[reduction]; }

fn reduced(reduction: u32, a: f32, b: f32) -> f32 {
  switch (reduction) {
    case ReduceProd: { return a * b; }
    case ReduceMax: { return Max_float32(a, b); }
    case ReduceMin: { return Min_float32(a, b); }
    default: { return a + b; }
  }
}

// Of the bits of floats, unless the reduction is ReduceLeast.
fn joined_u32(reduction: u32, a: u32, b: u32) -> u32 {
  let ofFloats = reduced(reduction, bitcast<f32>(a), bitcast<f32>(b));
  return select(bitcast<u32>(ofFloats), min(a, b), reduction == ReduceLeast);
}

// Sums, or the largest of finite numbers.
fn joined_vec4f(reduction: u32, a: vec4f, b: vec4f) -> vec4f {
  return select(a + b, max(a, b), reduction == ReduceMax);
}
fn joined_vec4i(reduction: u32, a: vec4i, b: vec4i) -> vec4i { return a + b; }

@each(T: u32 vec4f vec4i)
var<workgroup> exchanged_T: array<T, THREADS>;

// Gives each of `count` threads, which are `stride` apart, the reduction of their values. Both are
// powers of two, and all threads must call it. Neighbours within a subgroup exchange values directly.
// The others take rounds of up to sixteen values, which need far fewer barriers than a binary tree.
@each(T: u32 vec4f vec4i)
fn across_T(reduction: u32, thread: u32, count: u32, stride: u32, value: T) -> T {
  let span = count * stride;
  var total = value;
  var gap = stride;
  @when(SUBGROUPS) {
    for (; gap < min(span, SUBGROUP_SIZE); gap *= 2) {
      total = joined_T(reduction, total, subgroupShuffleXor(total, gap));
    }
  }
  for (; gap < span; gap *= 16) {
    let reach = min(gap * 16, span);
    exchanged_T[thread] = total;
    workgroupBarrier();
    let first = thread & ~(reach - gap);
    total = exchanged_T[first];
    for (var j = gap; j < reach; j += gap) { total = joined_T(reduction, total, exchanged_T[first + j]); }
    workgroupBarrier();
  }
  return total;
}

// These give every lane the reduction of its line's values.

fn bitsAcrossLanes(reduction: u32, lane: Lane, value: u32) -> u32 {
  return across_u32(reduction, lane.thread, u.lanes, u.laneStride, value);
}

fn acrossLanes(reduction: u32, lane: Lane, value: f32) -> f32 {
  return bitcast<f32>(bitsAcrossLanes(reduction, lane, bitcast<u32>(value)));
}

@each(T: vec4f vec4i)
fn sumOfLanes_T(lane: Lane, value: T) -> T {
  return across_T(ReduceSum, lane.thread, u.lanes, u.laneStride, value);
}
