// heddle.TokenStarts. For a sequence that is too short, it reports where the tokens would start.

struct Parameters { count: i32, leastLength: i32, total: u32 }

fn element(i: u32) {
  // The positions were widened from int32.
  let tokens = i32(load0(i).x) + 1;
  let start = tokens - u.p.count;
  if (tokens < u.p.leastLength) { reportIndex(vec2u(vec2i(start, -1)), u.p.total); }
  store0(i, vec2u(u32(max(start, 0)), 0));
}
