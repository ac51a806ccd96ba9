fn element(i: u32) {
  let place = picked(i);
  if (place != NOWHERE) { store0(i, load0(place)); }
}
