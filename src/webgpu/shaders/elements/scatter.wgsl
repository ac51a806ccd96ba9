// Operand 0 holds the updates, and the result already holds the data.

fn element(i: u32) {
  let place = picked(i);
  if (place != NOWHERE) { store0(place, load0(i)); }
}
