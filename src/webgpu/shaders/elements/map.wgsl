// An elementwise program is the epilogue of nothing.

fn element(i: u32) { store0(i, 0); }
