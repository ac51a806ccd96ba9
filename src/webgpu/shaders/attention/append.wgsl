// heddle.AppendToCache: the past up to each sequence's start, the fresh rows, and then zeros.

struct Parameters {
  past: vec4u,
  fresh: vec4u,
  present: vec4u,
  heads: u32,
  size: u32,
  pastLength: u32,
  freshLength: u32,
  presentLength: u32,
}

alias Absent2 = int64;

fn element(i: u32) {
  let column = i % u.p.size;
  let count = u.p.presentLength;
  let position = i / u.p.size % count;
  let head = i / u.p.size / count % u.p.heads;
  let item = i / u.p.size / count / u.p.heads;
  var start = vec2u(u.p.pastLength, 0);
  if (HAS_IN2) { start = load2(item); }
  if (start.y != 0 || start.x > u.p.presentLength - u.p.freshLength) {
    reportIndex(start, u.p.presentLength - u.p.freshLength + 1);
  }
  var x = 0.0;
  if (position < min(start.x, u.p.pastLength)) {
    x = load0(headRow(u.p.past, item, head, position) + column);
  } else if (position - start.x < u.p.freshLength) {
    x = load1(headRow(u.p.fresh, item, head, position - start.x) + column);
  }
  store0(headRow(u.p.present, item, head, position) + column, x);
}
