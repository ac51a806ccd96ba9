// One axis of a Resize. Operand 1 has where each sample's taps start in it, and then each tap's
// position and weight. A sample without taps is `outside`.

struct Parameters { before: u32, after: u32, stride: u32, outside: f32 }

fn element(i: u32) {
  let row = i / u.p.stride;
  let start = row / u.p.after * u.p.before * u.p.stride + i % u.p.stride;
  let first = load1(row % u.p.after);
  let end = load1(row % u.p.after + 1);
  var sum = u.p.outside;
  for (var tap = first; tap < end; tap += 2) {
    let part = load0(start + load1(tap) * u.p.stride) * bitcast<f32>(load1(tap + 1));
    sum = select(sum + part, part, tap == first);
  }
  store0(i, sum);
}
