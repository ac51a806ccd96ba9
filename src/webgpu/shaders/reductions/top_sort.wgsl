// The first pass of library/ranking.wgsl: a bitonic sort in workgroup memory. The span is a power of
// two, and a workgroup takes as many spans as make SLOTS, so short lines share one.

alias Parameters = RankingParameters;
alias AbsentOut1 = vec2u;

const THREADS = 256u;

struct Candidate { key: i32, position: u32 }

var<workgroup> candidates: array<Candidate, SLOTS>;

// The line of a slot, and its position there. Lines are padded to whole spans.
fn sourceOf(group: u32, slot: u32) -> vec2u {
  let padded = (u.p.lineLength + u.p.span - 1) / u.p.span * u.p.span;
  let i = group * SLOTS + slot;
  return vec2u(i / padded, i % padded);
}

fn exists(source: vec2u) -> bool { return source.x < u.p.lines && source.y < u.p.lineLength; }

// In each block of 2 * half slots, puts the better of a slot and of `slot ^ partner` in the first half.
fn orderPairs(thread: u32, half: u32, partner: u32) {
  workgroupBarrier();
  for (var pair = thread; pair < SLOTS / 2; pair += THREADS) {
    let slot = 2 * pair - (pair & (half - 1));
    let a = candidates[slot];
    let b = candidates[slot ^ partner];
    if (b.key < a.key || (b.key == a.key && b.position < a.position)) {
      candidates[slot] = b;
      candidates[slot ^ partner] = a;
    }
  }
}

fn cooperate(group: u32, thread: u32) {
  for (var slot = thread; slot < SLOTS; slot += THREADS) {
    let source = sourceOf(group, slot);
    var key = 0x7fffffff;
    if (exists(source)) { key = keyOf(load0(operandPlace(source.x, source.y))); }
    candidates[slot] = Candidate(key, source.y);
  }
  for (var sorted = 1u; sorted < u.p.span; sorted *= 2) {
    orderPairs(thread, sorted, 2 * sorted - 1);
    for (var half = sorted / 2; half > 0; half /= 2) { orderPairs(thread, half, half); }
  }
  workgroupBarrier();
  for (var slot = thread; slot < SLOTS; slot += THREADS) {
    let source = sourceOf(group, slot);
    let rank = slot % u.p.span;
    let position = candidates[slot].position;
    if (exists(source) && rank < u.p.kept) { keep(source.x, position, rank, position); }
  }
}
