// What the passes of TopK share; see selection.cpp. A pass sorts each `span` elements of a line, and
// writes the best `kept` of them and their positions, as lines of `shortened` elements.

struct RankingParameters {
  lines: u32,
  // Between the elements of a line.
  stride: u32,
  lineLength: u32,
  shortened: u32,
  span: u32,
  kept: u32,
}

// The lesser key is the better. A NaN is the largest number, and the two zeros are equal.
fn keyOf(x: f32) -> i32 {
  return select(1, -1, LARGEST) * select(orderOf(x), 0x7f800001, IsNaN_float32(x));
}

fn placeInLine(line: u32, lineLength: u32, j: u32) -> u32 {
  return (line / u.p.stride * lineLength + j) * u.p.stride + line % u.p.stride;
}

fn operandPlace(line: u32, j: u32) -> u32 { return placeInLine(line, u.p.lineLength, j); }

// Writes element j of a line, which has this rank in its span, and this position in TopK's operand.
fn keep(line: u32, j: u32, rank: u32, position: u32) {
  let place = placeInLine(line, u.p.shortened, j / u.p.span * u.p.kept + rank);
  store0(place, load0(operandPlace(line, j)));
  store1(place, vec2u(position, 0));
}
