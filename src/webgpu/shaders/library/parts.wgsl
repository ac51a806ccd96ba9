// Lines that are cut into parts, so that a few long ones can fill a GPU; see lines.h. To lanes.wgsl
// each part is a line, and they are numbered [part, line]. View 0 gives where a whole line starts,
// and view 1 where its elements are from there.

// The number of whole lines, their length, and the parts of each.
struct Cut { lines: u32, lineLength: u32, @size(8) parts: u32 }

struct Part {
  line: u32,
  start: u32,
  // The part's first position in the line.
  origin: u32,
  // The thread takes every `u.lanes`th position from `first` up to `end`.
  first: u32,
  end: u32,
}

fn partOf(lane: Lane) -> Part {
  let line = lane.line % u.p.cut.lines;
  let origin = lane.line / u.p.cut.lines * u.lineLength;
  let end = min(origin + lane.end, u.p.cut.lineLength);
  return Part(line, locate(0, line), origin, origin + lane.first, end);
}

// The number of a line's part.
fn partNumber(line: u32, part: u32) -> u32 { return part * u.p.cut.lines + line; }
