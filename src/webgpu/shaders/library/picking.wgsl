// What the passes that pick a decoder's token share; see token_pick.cpp. A workgroup takes one part
// of the vocabulary, which has `stretch` ids for each of its threads. A pass writes its findings as
// int32: STATE_WORDS of state, and then a row of PICK_THREADS words for each part.

const PICK_THREADS = 256u;
const STATE_WORDS = 8u;

fn partLength() -> u32 { return u.p.stretch * PICK_THREADS; }
fn findingAt(part: u32, column: u32) -> u32 { return STATE_WORDS + part * PICK_THREADS + column; }

// The best score has the least rank. A NaN has rank 0, and the two zeros have the same.
fn rankOf(score: f32) -> u32 {
  return select(0x80000000 - u32(orderOf(score)), 0, IsNaN_float32(score));
}

fn scoreOfRank(rank: u32) -> f32 {
  let order = i32(0x80000000 - rank);
  return fromBits(u32(abs(order)) | (u32(order) & 0x80000000));
}

// The least of the threads' pairs of a rank and an id.
fn bestAcrossThreads(thread: u32, own: vec2u) -> vec2u {
  let rank = across_u32(ReduceLeast, thread, PICK_THREADS, 1, own.x);
  return vec2u(rank, across_u32(ReduceLeast, thread, PICK_THREADS, 1, select(~0u, own.y, own.x == rank)));
}
