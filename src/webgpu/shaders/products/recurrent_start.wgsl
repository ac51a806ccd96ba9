// The states that recurrent.wgsl starts from. A sequence of length 0 ends in zeros, so it starts so.

struct Parameters { size: u32, batch: u32, hidden: u32 }
alias Absent0 = f32;
alias Absent1 = f32;
alias Absent2 = u32;

fn element(i: u32) {
  let isEmpty = HAS_IN2 && load2(i / u.p.hidden % u.p.batch) == 0;
  store0(i, select(load0(i), 0, isEmpty));
  store0(2 * u.p.size + i, select(load1(i), 0, isEmpty));
}
