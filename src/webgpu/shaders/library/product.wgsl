// The two forms of a product of [rows, depth] by [depth, columns]; see tiles.h. A shader begins its
// parameters with `sizes: ProductSizes`, and says what the factors are:
//
//   LEFT_ORDER, RIGHT_ORDER                  as in tiles.wgsl
//   fn enterBatch(batch)                     called first
//   fn rowAt(row) -> Row                     what leftAt would otherwise work out for each k
//   fn leftAt(Row, k) -> Quad                the quad that starts there
//   fn columnAt(column) -> Column
//   fn rightAt(Column, k) -> Quad
//   fn emit(batch, row, column, sums)        takes four columns, and passes them to storeSums
//
// A quad starts inside its factor. What it holds past the end may be anything.

struct ProductSizes {
  rows: u32,
  columns: u32,
  depth: u32,
  // The depth may be split into parts, whose results lie `partStride` apart.
  parts: u32,
  partDepth: u32,
  @size(12) partStride: u32,
}

alias Row = u32;
alias Column = u32;
alias Stored = Sum;

// A bias belongs to the first.
var<private> part: u32;

// Stores the sums of the columns from `column` on as the elements from `i` on. In a GATED product,
// each even column passes through the function GATE, and multiplies the next.
fn storeSums(i: u32, column: u32, sums: vec4<Stored>) {
  let count = u.p.sizes.columns - column;
  @when(!GATED) { storeQuad0(part * u.p.sizes.partStride + i, vec4<Out0>(sums), count); }
  @when(GATED) {
    storeQuad0(i / 2, vec4(GATE(sums.x) * sums.y, GATE(sums.z) * sums.w, 0, 0), min(count, 4) / 2);
  }
}

// The nearest place at which a quad starts inside a factor.
fn lineInside(order: u32, line: u32, lines: u32) -> u32 {
  return min(line, (lines - 1) & select(~0u, ~3u, order == ACROSS));
}

fn stepInside(order: u32, k: u32) -> u32 {
  return min(k, (u.p.sizes.depth - 1) & select(~3u, ~0u, order == ACROSS));
}

// A quad that starts at step k, with zeros from `end` on.
fn upTo(end: u32, order: u32, k: u32, quad: Quad) -> Quad {
  return select(Quad(), quad, k + select(STEPS, vec4u(), order == ACROSS) < vec4u(end));
}

// What a thread loads of the two tiles: its lines, and their quads for one stretch of the depth.
struct Lines { rows: array<Row, LEFT_LOADS>, columns: array<Column, RIGHT_LOADS> }
struct Loads { left: array<Quad, LEFT_LOADS>, right: array<Quad, RIGHT_LOADS> }

fn leftSpot(thread: u32, load: u32) -> Spot { return spotOf(LEFT_ORDER, TILE_ROWS, thread, load); }
fn rightSpot(thread: u32, load: u32) -> Spot { return spotOf(RIGHT_ORDER, TILE_COLUMNS, thread, load); }

fn loadTiles(thread: u32, lines: Lines, start: u32) -> Loads {
  var loads: Loads;
  @unroll(n, LEFT_LOADS) {
    loads.left[n] = leftAt(lines.rows[n], stepInside(LEFT_ORDER, start + leftSpot(thread, n).k));
  }
  @unroll(n, RIGHT_LOADS) {
    loads.right[n] = rightAt(lines.columns[n], stepInside(RIGHT_ORDER, start + rightSpot(thread, n).k));
  }
  return loads;
}

// The loads from step `start` on, with zeros from `end` on.
fn loadsUpTo(end: u32, thread: u32, loads: Loads, start: u32) -> Loads {
  var cut: Loads;
  @unroll(n, LEFT_LOADS) {
    cut.left[n] = upTo(end, LEFT_ORDER, start + leftSpot(thread, n).k, loads.left[n]);
  }
  @unroll(n, RIGHT_LOADS) {
    cut.right[n] = upTo(end, RIGHT_ORDER, start + rightSpot(thread, n).k, loads.right[n]);
  }
  return cut;
}

fn putTiles(thread: u32, loads: Loads) {
  @unroll(n, LEFT_LOADS) { put_left(LEFT_ORDER, leftSpot(thread, n), loads.left[n]); }
  @unroll(n, RIGHT_LOADS) { put_right(RIGHT_ORDER, rightSpot(thread, n), loads.right[n]); }
}

// A workgroup takes one tile of the result, and the depth of one part, from `first` up to `end`.
struct TileWork { batch: u32, firstRow: u32, firstColumn: u32, first: u32, end: u32 }

fn tileWorkOf(group: u32) -> TileWork {
  let sizes = u.p.sizes;
  let rowTiles = (sizes.rows + TILE_ROWS - 1) / TILE_ROWS;
  let columnTiles = (sizes.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  let slice = group / columnTiles / rowTiles;
  let first = slice % sizes.parts * sizes.partDepth;
  part = slice % sizes.parts;
  return TileWork(slice / sizes.parts, group / columnTiles % rowTiles * TILE_ROWS,
                  group % columnTiles * TILE_COLUMNS, first, min(first + sizes.partDepth, sizes.depth));
}

fn linesOf(work: TileWork, thread: u32) -> Lines {
  enterBatch(work.batch);
  var lines: Lines;
  @unroll(n, LEFT_LOADS) {
    let row = work.firstRow + leftSpot(thread, n).line;
    lines.rows[n] = rowAt(lineInside(LEFT_ORDER, row, u.p.sizes.rows));
  }
  @unroll(n, RIGHT_LOADS) {
    let column = work.firstColumn + rightSpot(thread, n).line;
    lines.columns[n] = columnAt(lineInside(RIGHT_ORDER, column, u.p.sizes.columns));
  }
  return lines;
}

fn multiplyTile(group: u32, thread: u32) {
  let sizes = u.p.sizes;
  let work = tileWorkOf(group);
  let lines = linesOf(work, thread);

  // The next tiles are on their way while these are multiplied. Loading one pair too many is quicker
  // than a branch, which would keep the compiler from mixing the two.
  var sums: TileSums;
  var loads = loadTiles(thread, lines, work.first);
  for (var start = work.first; start < work.end; start += TILE_DEPTH) {
    putTiles(thread, loadsUpTo(work.end, thread, loads, start));
    workgroupBarrier();
    loads = loadTiles(thread, lines, start + TILE_DEPTH);
    sums = addTiles(sums, thread, LEFT_ORDER, RIGHT_ORDER);
    workgroupBarrier();
  }

  @unroll(i, ROW_QUADS) {
    @unroll(j, COLUMN_QUADS) {
      let column = work.firstColumn + columnOfBlock(thread, j);
      let row = work.firstRow + rowOfBlock(thread, i);
      // The rows move up in turn, so that the epilogue is compiled once for a block.
      var block = sums[i][j];
      for (var r = row; r < min(row + 4, sizes.rows) && column < sizes.columns; r++) {
        emit(work.batch, r, column, block[0]);
        block = BlockSums(block[1], block[2], block[3], block[3]);
      }
    }
  }
}

// For few rows: four columns of a row are a line of library/lanes.wgsl, which runs along the depth in
// quads. LEFT_ORDER is ALONG.
struct RowQuad { batch: u32, row: u32, column: u32 }

fn rowQuadOf(line: u32) -> RowQuad {
  let quads = (u.p.sizes.columns + 3) / 4;
  return RowQuad(line / quads / u.p.sizes.rows, line / quads % u.p.sizes.rows, line % quads * 4);
}

fn multiplyRows(group: u32, thread: u32) {
  let sizes = u.p.sizes;
  let lane = laneOf(group, thread);
  let at = rowQuadOf(lane.line);
  enterBatch(at.batch);
  let row = rowAt(at.row);
  const IS_ACROSS = RIGHT_ORDER == ACROSS;
  var columns: array<Column, 4>;
  @unroll(j, 4) { columns[j] = columnAt(min(at.column + select(j, 0u, IS_ACROSS), sizes.columns - 1)); }

  var sums = vec4<Sum>();
  for (var k = 4 * lane.first; k < 4 * lane.end; k += 4 * u.lanes) {
    var block: Block;
    @unroll(j, 4) {
      let step = k + select(0u, j, IS_ACROSS);
      block[j] = upTo(sizes.depth, RIGHT_ORDER, step, rightAt(columns[j], stepInside(RIGHT_ORDER, step)));
    }
    sums = addRow(sums, upTo(sizes.depth, ALONG, k, leftAt(row, k)), transposedIf(!IS_ACROSS, block));
  }
  sums = sumOfLanes_vec4f(lane, sums);
  if (lane.leads) { emit(at.batch, at.row, at.column, sums); }
}
