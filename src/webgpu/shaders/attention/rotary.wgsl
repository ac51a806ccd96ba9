// RotaryEmbedding. Operands 1 and 2 are the cosines and the sines, and 3 has any positions. Views 0
// and 1 give the token of each row of the input, among the positions or else in those two tables. A
// token's `width` elements start at `first` among the `stride` that it has in the input.

struct Parameters {
  size: u32,
  pairs: u32,
  cosineRows: u32,
  sineRows: u32,
  width: u32,
  stride: u32,
  first: u32,
}

alias Absent3 = int64;

fn tableRow(view: u32, row: u32, rows: u32) -> u32 {
  let token = locate(view, row);
  if (!HAS_IN3) { return token; }
  return min(positionOf(load3(token), rows), rows - 1);
}

fn element(i: u32) {
  let column = i % u.p.size;
  let source = i / u.p.width * u.p.stride + u.p.first + i % u.p.width;
  var y = load0(source);
  if (column < 2 * u.p.pairs) {
    let pair = select(column % u.p.pairs, column / 2, INTERLEAVED);
    let isImaginary = select(column >= u.p.pairs, column % 2 == 1, INTERLEAVED);
    let gap = select(u.p.pairs, 1, INTERLEAVED);
    let cosine = load1(tableRow(0, i / u.p.size, u.p.cosineRows) * u.p.pairs + pair);
    let sine = load2(tableRow(1, i / u.p.size, u.p.sineRows) * u.p.pairs + pair);
    let partner = load0(select(source + gap, source - gap, isImaginary));
    y = y * cosine + partner * select(-sine, sine, isImaginary);
  }
  store0(i, y);
}
