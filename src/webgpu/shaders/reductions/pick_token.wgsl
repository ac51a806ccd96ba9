// The later passes of library/picking.wgsl. Operand 0 has the findings of the last pass, and operand 1
// the scores. Every workgroup joins those findings for itself, which saves a dispatch for each pass.
//
// Nothing is sorted. A filter keeps the tokens up to some rank, and four passes find that rank's
// bytes, from the highest on. Each makes a histogram of the next byte, over the tokens whose higher
// bytes match. For topK these passes COUNT the tokens, and for topP they WEIGH them. One more pass
// takes the SUM of what each part keeps, and the last one has to CHOOSE the token that the draw hits.

struct Parameters {
  count: u32,
  stretch: u32,
  parts: u32,
  lastPass: u32,
  thisPass: u32,
  inverseTemperature: f32,
  topK: f32,
  topP: f32,
  minP: f32,
  draw: f32,
}

const THREADS = PICK_THREADS;

const SCORE = 0u;
const COUNT = 1u;
const WEIGH = 2u;
const SUM = 3u;
const CHOOSE = 4u;

// The state that passes hand on. The rank and the id of the best token.
var<private> best: vec2u;
// The tokens below the rank `limit` are kept, and the first `tiesKept` of those that have it.
var<private> limit: u32;
var<private> tiesKept: f32;
// A search has found the first `bitsFound` of a rank, which are those of `prefix`. The count or the
// weight that it looks for is `goal`.
var<private> prefix: u32;
var<private> bitsFound: u32;
var<private> goal: f32;
// What a search has passed: the weight of the tokens below the limit, and the number of ties.
var<private> passed: vec2f;

// The best token's weight is 1.
fn weightOf(rank: u32) -> f32 {
  let score = scoreOfRank(rank);
  let weight = Exp_float32((score - scoreOfRank(best.x)) * u.p.inverseTemperature);
  return select(select(weight, 0, isMinusInfinity(score)), 1, rank == best.x);
}

fn weightAfterMinP(rank: u32) -> f32 {
  let weight = weightOf(rank);
  return select(weight, 0, weight < u.p.minP);
}

// Like `passed`, for every `step`th id from `first` up to `end`.
fn shareOf(first: u32, end: u32, step: u32) -> vec2f {
  var share = vec2f();
  for (var id = first; id < min(end, u.p.count); id += step) {
    let rank = rankOf(load1(id));
    share += vec2f(select(0, weightAfterMinP(rank), rank < limit), f32(rank == limit));
  }
  return share;
}

var<workgroup> shares: array<vec2f, THREADS>;

// Gives the first thread with whose share the search reaches its goal, and passes the shares before
// it. If rounding keeps the goal out of reach, it gives the last whose share has any weight. With a
// `fraction` that is not negative, the goal becomes that much of all the shares.
fn search(thread: u32, share: vec2f, fraction: f32) -> u32 {
  workgroupBarrier();
  shares[thread] = share;
  workgroupBarrier();
  let units = vec2f(1, weightAfterMinP(limit));
  var sum = passed;
  if (fraction >= 0) {
    var all = vec2f();
    for (var i = 0u; i < THREADS; i++) { all += shares[i]; }
    goal = fraction * dot(units, vec2f(all.x, min(all.y, tiesKept)));
  }
  var found = 0u;
  for (var i = 0u; i < THREADS; i++) {
    let own = shares[i];
    let before = sum;
    sum += own;
    if (own.x == 0 && (own.y * units.y == 0 || before.y >= tiesKept)) { continue; }
    found = i;
    passed = before;
    if (dot(units, vec2f(sum.x, min(sum.y, tiesKept))) >= goal) { break; }
  }
  return found;
}

fn joinBest(thread: u32) {
  let own = vec2u(word0(findingAt(thread, 0)), word0(findingAt(thread, 1)));
  best = bestAcrossThreads(thread, select(vec2u(~0u), own, thread < u.p.parts));
  limit = rankOf(minusInfinity());
  tiesKept = f32(u.p.count);
}

fn joinHistograms(thread: u32) {
  var sum = 0.0;
  for (var part = 0u; part < u.p.parts; part++) { sum += fromBits(word0(findingAt(part, thread))); }
  let counts = u.p.lastPass == COUNT;
  if (counts) { goal = u.p.topK; }
  let digit = search(thread, vec2f(sum, 0), select(-1, u.p.topP, !counts && bitsFound == 0));
  bitsFound += 8;
  prefix |= digit << (32 - bitsFound);
  if (bitsFound < 32) { return; }
  limit = prefix;
  if (!counts) { tiesKept = max(ceil((goal - passed.x) / weightOf(limit)), 1); }
  prefix = 0;
  bitsFound = 0;
  passed = vec2f();
}

// Atomics add only integers, so a weight is split into two of 16 bits. Their sums are exact, and so
// the same in any order.
var<workgroup> highBins: array<atomic<u32>, THREADS>;
var<workgroup> lowBins: array<atomic<u32>, THREADS>;

fn makeHistogram(part: u32, thread: u32) {
  let end = min((part + 1) * partLength(), u.p.count);
  for (var id = part * partLength() + thread; id < end; id += THREADS) {
    let rank = rankOf(load1(id));
    if (rank > limit || (rank & ~(~0u >> bitsFound)) != prefix) { continue; }
    let digit = (rank << bitsFound) >> 24;
    let amount = select(weightOf(rank), 1, u.p.thisPass == COUNT) * 0x1p16f;
    atomicAdd(&highBins[digit], u32(amount));
    atomicAdd(&lowBins[digit], u32(round(fract(amount) * 0x1p16f)));
  }
  workgroupBarrier();
  let sum = f32(atomicLoad(&highBins[thread])) * 0x1p-16f + f32(atomicLoad(&lowBins[thread])) * 0x1p-32f;
  store0(findingAt(part, thread), bitcast<i32>(sum));
}

fn sumPart(part: u32, thread: u32) {
  let own = shareOf(part * partLength() + thread, (part + 1) * partLength(), THREADS);
  let sum = across_vec4f(ReduceSum, thread, THREADS, 1, vec4f(own, 0, 0));
  if (thread < 2) { store0(findingAt(part, thread), bitcast<i32>(sum[thread])); }
}

// Narrows the draw down to a part, to a stretch of that, and to an id.
fn drawToken(thread: u32) -> u32 {
  let sum = vec2f(fromBits(word0(findingAt(thread, 0))), fromBits(word0(findingAt(thread, 1))));
  var first = partLength() * search(thread, select(vec2f(), sum, thread < u.p.parts), u.p.draw);
  let start = first + thread * u.p.stretch;
  first += u.p.stretch * search(thread, shareOf(start, start + u.p.stretch, 1), -1);
  return first + search(thread, shareOf(first + thread, first + u.p.stretch, THREADS), -1);
}

fn cooperate(part: u32, thread: u32) {
  if (u.p.lastPass == SCORE) {
    joinBest(thread);
  } else {
    best = vec2u(word0(0), word0(1));
    limit = word0(2);
    tiesKept = fromBits(word0(3));
    prefix = word0(4);
    bitsFound = word0(5);
    goal = fromBits(word0(6));
    passed.x = fromBits(word0(7));
    if (u.p.lastPass != SUM) { joinHistograms(thread); }
  }

  if (u.p.thisPass == CHOOSE) {
    var token = best.y;
    let peak = scoreOfRank(best.x);
    if (u.p.lastPass == SUM) { token = select(token, drawToken(thread), isFinite(peak)); }
    if (thread == 0) { store0(0, orFault(select(i32(token), -1, best.x == 0 || isMinusInfinity(peak)))); }
    return;
  }
  if (u.p.thisPass == SUM) { sumPart(part, thread); } else { makeHistogram(part, thread); }
  if (part == 0 && thread < STATE_WORDS) {
    let state = array(best.x, best.y, limit, bitcast<u32>(tiesKept), prefix, bitsFound, bitcast<u32>(goal),
                      bitcast<u32>(passed.x));
    store0(thread, i32(state[thread]));
  }
}
