// As scatter.wgsl. Updates that meet at an element arrive in any order, and WGSL's atomics are only
// for integers.

const combine_add = ReduceSum;
const combine_mul = ReduceProd;
const combine_max = ReduceMax;
const combine_min = ReduceMin;

fn element(i: u32) {
  let place = picked(i);
  if (place == NOWHERE) { return; }
  var old = atomicLoad(&output0[place]);
  loop {
    let updated = bitcast<u32>(reduced(COMBINE, bitcast<f32>(old), load0(i)));
    let outcome = atomicCompareExchangeWeak(&output0[place], old, updated);
    if (outcome.exchanged) { break; }
    old = outcome.old_value;
  }
}
