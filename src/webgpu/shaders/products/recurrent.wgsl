// One step of a recurrent layer in each round; cpu/lower/recurrent.h has the operands and the CELL. A line
// of library/lanes.wgsl is one unit of a few SEQUENCES, and sums its GATES over the last hidden state.
//
// Result 3 holds four states of [directions, batch, hidden]. The hidden one alternates between the
// first two, so that no round reads what it writes.

struct Parameters { steps: u32, directions: u32, batch: u32, hidden: u32, reverses: u32 }
alias Absent3 = u32;

const THREADS = LANE_THREADS;

const SIMPLE = 0;
// This GRU has its gates in one round, and its candidate in the next.
const RESETS_FIRST = 1;
const WITH_MEMORY = 3;
const ROUNDS = select(1u, 2u, CELL == RESETS_FIRST);

// An LSTM's memory. That GRU keeps the hidden state after the reset there, and its update gate too.
const MEMORY = 2u;
const UPDATE = 3u;

fn placeOf(state: u32, i: u32) -> u32 { return state * u.p.directions * u.p.batch * u.p.hidden + i; }
fn stateAt(state: u32, i: u32) -> f32 { return fromBits(output3[placeOf(state, i)]); }

fn advance(direction: u32, sequence: u32, unit: u32, sums: vec4f) {
  let step = u.round / ROUNDS;
  let time = select(step, u.p.steps - 1 - step, direction + u.p.reverses > 0);
  let i = (direction * u.p.batch + sequence) * u.p.hidden + unit;
  let inputs = quad0(((time * u.p.batch + sequence) * u.p.directions + direction) * GATES * u.p.hidden + unit,
                     u.p.hidden);
  let all = inputs + sums;
  let last = stateAt(step % 2, i);
  let runs = !HAS_IN3 || time < load3(sequence);
  var next: f32;
  if (CELL == SIMPLE) {
    next = Tanh_float32(all.x);
  } else if (CELL == WITH_MEMORY) {
    let memory = Sigmoid_float32(all.z) * stateAt(MEMORY, i) + Sigmoid_float32(all.x) * Tanh_float32(all.w);
    if (runs) { store3(placeOf(MEMORY, i), memory); }
    next = Sigmoid_float32(all.y) * Tanh_float32(memory);
  } else if (CELL == RESETS_FIRST) {
    if (u.round % 2 == 0) {
      store3(placeOf(UPDATE, i), Sigmoid_float32(all.x));
      store3(placeOf(MEMORY, i), Sigmoid_float32(all.y) * last);
      return;
    }
    next = blended(stateAt(UPDATE, i), last, all.z);
  } else {
    let recalled = sums.z + load2(direction * u.p.hidden + unit);
    next = blended(Sigmoid_float32(all.x), last, inputs.z + Sigmoid_float32(all.y) * recalled);
  }
  store0(time * u.p.directions * u.p.batch * u.p.hidden + i, select(0, next, runs));
  next = select(last, next, runs);
  store3(placeOf(1 - step % 2, i), next);
  if (step + 1 == u.p.steps) {
    store1(i, next);
    store2(i, stateAt(MEMORY, i));
  }
}

fn blended(update: f32, last: f32, candidate: f32) -> f32 {
  return (1 - update) * Tanh_float32(candidate) + update * last;
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let hidden = u.p.hidden;
  let unit = lane.line % hidden;
  let direction = lane.line / hidden % u.p.directions;
  let first = lane.line / hidden / u.p.directions * SEQUENCES;
  let source = select(u.round / ROUNDS % 2, MEMORY, u.round % ROUNDS == 1);

  var sums: array<vec4f, SEQUENCES>;
  for (var k = lane.first; k < lane.end; k += u.lanes) {
    var weights = vec4f();
    @unroll(gate, GATES) { weights[gate] = load1(((direction * GATES + gate) * hidden + unit) * hidden + k); }
    @unroll(j, SEQUENCES) {
      sums[j] += weights * stateAt(source, (direction * u.p.batch + min(first + j, u.p.batch - 1)) * hidden + k);
    }
  }
  @unroll(j, SEQUENCES) { sums[j] = sumOfLanes_vec4f(lane, sums[j]); }
  for (var j = 0u; lane.leads && j < min(SEQUENCES, u.p.batch - first); j++) {
    advance(direction, first + j, unit, sums[j]);
  }
}
