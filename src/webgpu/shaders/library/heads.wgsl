// Where a row of [batch, heads, length, size] starts, given three strides and an offset.
fn headRow(rows: vec4u, item: u32, head: u32, position: u32) -> u32 {
  return dot(rows, vec4u(item, head, position, 1));
}
