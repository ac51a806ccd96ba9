// Softmax, or its LOGARITHM, over the parts of library/parts.wgsl. Lines of several parts take two
// dispatches: one SUMMARIZES each part, and the next has those summaries as operand 1.

struct Parameters { cut: Cut }
alias Absent1 = f32;

const THREADS = LANE_THREADS;

// Some elements' largest, and the sum of their exponentials once that is taken off.
struct Summary { peak: f32, sum: f32 }

fn belowPeak(x: f32, peak: f32) -> f32 { return select(x - peak, x, isMinusInfinity(x)); }

// The summary of a line's part j, or without operand 1 of its element j.
fn summaryAt(part: Part, j: u32) -> Summary {
  if (!HAS_IN1) { return Summary(load0(part.start + locate(1, j)), 1); }
  let at = 2 * partNumber(part.line, j);
  return Summary(load1(at), load1(at + 1));
}

// Joins the summaries from `origin` up to `end`.
fn summarize(lane: Lane, part: Part, origin: u32, end: u32) -> Summary {
  var peak = summaryAt(part, origin).peak;
  for (var j = origin + lane.first; j < end; j += u.lanes) {
    peak = Max_float32(peak, summaryAt(part, j).peak);
  }
  peak = acrossLanes(ReduceMax, lane, peak);

  var sum = 0.0;
  for (var j = origin + lane.first; j < end; j += u.lanes) {
    let other = summaryAt(part, j);
    sum += other.sum * Exp_float32(belowPeak(other.peak, peak));
  }
  return Summary(peak, acrossLanes(ReduceSum, lane, sum));
}

fn cooperate(group: u32, thread: u32) {
  let lane = laneOf(group, thread);
  let part = partOf(lane);
  let whole = summarize(lane, part, select(part.origin, 0, HAS_IN1), select(part.end, u.p.cut.parts, HAS_IN1));
  if (SUMMARIZES) {
    if (lane.leads) {
      store0(2 * lane.line, whole.peak);
      store0(2 * lane.line + 1, whole.sum);
    }
    return;
  }
  for (var j = part.first; j < part.end; j += u.lanes) {
    let i = part.start + locate(1, j);
    let x = belowPeak(load0(i), whole.peak);
    let y = select(Exp_float32(x) / whole.sum, x - Log_float32(whole.sum), LOGARITHM);
    store0(i, select(y, notANumber(), isMinusInfinity(whole.peak)));
  }
}
