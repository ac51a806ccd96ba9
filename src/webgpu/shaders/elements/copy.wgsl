// From view 0 of the operand to view 1 of the result, in elements or in QUADS.

fn element(i: u32) {
  @when(QUADS) { storeQuad0(locate(1, 4 * i), quad0(locate(0, 4 * i), 1), 4); }
  @when(!QUADS) { store0(locate(1, i), load0(locate(0, i))); }
}
