// The product of two tiles in workgroup memory, which matrix products, convolutions and attention
// share. The left tile's lines are rows, and the right one's are columns; both run along the depth.
// Each of ROW_THREADS × COLUMN_THREADS threads sums ROW_QUADS × COLUMN_QUADS blocks of 4 × 4 in its
// registers. tiles.cpp defines these words, and LEFT_LOADS and RIGHT_LOADS: the quads of each tile
// that a thread fills.
//
// A shader that multiplies other things than floats declares these three for itself.
alias Factor = f32;
alias Sum = f32;
fn multiplyAdd(sums: vec4f, left: f32, right: vec4f) -> vec4f { return fma(vec4f(left), right, sums); }

alias Quad = vec4<Factor>;
alias Block = array<Quad, 4>;
// Four columns of each of four rows.
alias BlockSums = array<vec4<Sum>, 4>;
alias TileSums = array<array<BlockSums, COLUMN_QUADS>, ROW_QUADS>;

const TILE_THREADS = u32(ROW_THREADS * COLUMN_THREADS);
const TILE_ROWS = u32(4 * ROW_THREADS * ROW_QUADS);
const TILE_COLUMNS = u32(4 * COLUMN_THREADS * COLUMN_QUADS);
const TILE_DEPTH = u32(4 * DEPTH_QUADS);

// A tile keeps quads as they lie in memory, and a block is transposed in registers, which is free.
// The order of a factor says what a quad holds, and what neighbouring threads load:
// four steps of one line's depth, and the next four;
const ALONG = 0u;
// one step of four lines, and the next four lines;
const ACROSS = 1u;
// four steps of one line that lie far apart, and the same steps of the next line.
const GATHERED = 2u;

// By the quad's place in its block, and the block's place along the depth and among the lines. The
// spare quad spreads stores over the banks.
var<workgroup> tile_left: array<array<array<Quad, TILE_ROWS / 4 + 1>, DEPTH_QUADS>, 4>;
var<workgroup> tile_right: array<array<array<Quad, TILE_COLUMNS / 4 + 1>, DEPTH_QUADS>, 4>;

// Where a quad starts in its tile.
struct Spot { line: u32, k: u32 }

fn spotOf(order: u32, lines: u32, thread: u32, load: u32) -> Spot {
  let n = thread + load * TILE_THREADS;
  if (order == ALONG) { return Spot(n / DEPTH_QUADS, n % DEPTH_QUADS * 4); }
  if (order == ACROSS) { return Spot(n % (lines / 4) * 4, n / (lines / 4)); }
  return Spot(n % lines, n / lines * 4);
}

// A shader that declares these for itself sees each quad of a line that enters a tile.
@each(S: left right)
fn observe_S(line: u32, quad: Quad) {}

@each(S: left right)
fn put_S(order: u32, spot: Spot, quad: Quad) {
  observe_S(spot.line, quad);
  tile_S[select(spot.line, spot.k, order == ACROSS) % 4][spot.k / 4][spot.line / 4] = quad;
}

fn transposedIf(condition: bool, b: Block) -> Block {
  if (!condition) { return b; }
  return Block(Quad(b[0].x, b[1].x, b[2].x, b[3].x), Quad(b[0].y, b[1].y, b[2].y, b[3].y),
               Quad(b[0].z, b[1].z, b[2].z, b[3].z), Quad(b[0].w, b[1].w, b[2].w, b[3].w));
}

@each(S: left right)
fn blockOf_S(step: u32, lines: u32) -> Block {
  return Block(tile_S[0][step][lines], tile_S[1][step][lines],
               tile_S[2][step][lines], tile_S[3][step][lines]);
}

// Four steps of one row, times those of four columns.
fn addRow(sums: vec4<Sum>, row: Quad, steps: Block) -> vec4<Sum> {
  let half = multiplyAdd(multiplyAdd(sums, row.x, steps[0]), row.y, steps[1]);
  return multiplyAdd(multiplyAdd(half, row.z, steps[2]), row.w, steps[3]);
}

// The first row and column of one of a thread's blocks. Neighbouring threads have neighbouring blocks.
fn rowOfBlock(thread: u32, i: u32) -> u32 { return 4 * (thread / COLUMN_THREADS + i * ROW_THREADS); }
fn columnOfBlock(thread: u32, j: u32) -> u32 {
  return 4 * (thread % COLUMN_THREADS + j * COLUMN_THREADS);
}

fn addTiles(before: TileSums, thread: u32, leftOrder: u32, rightOrder: u32) -> TileSums {
  var sums = before;
  for (var first = 0u; first < DEPTH_QUADS; first += UNROLLED_QUADS) {
    @unroll(n, UNROLLED_QUADS) {
      let step = first + n;
      var rights: array<Block, COLUMN_QUADS>;
      @unroll(j, COLUMN_QUADS) {
        rights[j] = transposedIf(rightOrder != ACROSS, blockOf_right(step, columnOfBlock(thread, j) / 4));
      }
      @unroll(i, ROW_QUADS) {
        let rows = transposedIf(leftOrder == ACROSS, blockOf_left(step, rowOfBlock(thread, i) / 4));
        @unroll(j, COLUMN_QUADS) {
          @unroll(r, 4) { sums[i][j][r] = addRow(sums[i][j][r], rows[r], rights[j]); }
        }
      }
    }
  }
  return sums;
}
