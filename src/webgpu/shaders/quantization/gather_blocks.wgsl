// GatherBlockQuantized. An element of the table, or of its zero points, holds PACKED values of BITS
// bits. A row of zero points starts on a new element.

struct Parameters { scaling: Scaling, scalesInRow: u32, zeroPointsInRow: u32 }

fn unpacked(packed: In0, place: u32) -> i32 {
  return i32(extractBits(packed, place % PACKED * BITS, BITS));
}

fn zeroPointOf(block: u32) -> i32 {
  if (!HAS_IN3) { return DEFAULT_ZERO; }
  let place = block / u.p.scalesInRow * u.p.zeroPointsInRow + block % u.p.scalesInRow;
  return unpacked(load3(place / PACKED), place);
}

fn element(i: u32) {
  let place = picked(i);
  if (place == NOWHERE) { return; }
  let block = scaleOf(place);
  store0(i, f32(unpacked(load0(place / PACKED), place) - zeroPointOf(block)) * load2(block));
}
