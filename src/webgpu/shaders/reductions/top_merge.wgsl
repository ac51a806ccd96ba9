// A later pass of library/ranking.wgsl, whose span is RUNS sorted runs. A thread ranks one element, by
// a binary search of each other run. Of equal elements, that of the earlier run is the better.

alias Parameters = RankingParameters;
alias Absent1 = vec2u;
alias AbsentOut1 = vec2u;

// How many elements of the run from `first` up to `end` have a lesser key than this.
fn countBelow(key: i32, line: u32, first: u32, end: u32) -> u32 {
  var low = first;
  var high = end;
  while (low < high) {
    let middle = (low + high) / 2;
    if (keyOf(load0(operandPlace(line, middle))) < key) { low = middle + 1; } else { high = middle; }
  }
  return low - first;
}

fn element(i: u32) {
  let line = i / u.p.lineLength;
  let j = i % u.p.lineLength;
  let key = keyOf(load0(operandPlace(line, j)));
  let run = u.p.span / RUNS;
  let start = j - j % u.p.span;
  let end = min(start + u.p.span, u.p.lineLength);
  var rank = j % run;
  let own = j - rank;
  for (var first = start; first < end && rank < u.p.kept; first += run) {
    if (first != own) { rank += countBelow(key + i32(first < own), line, first, min(first + run, end)); }
  }
  if (rank < u.p.kept) { keep(line, j, rank, load1(operandPlace(line, j)).x); }
}
