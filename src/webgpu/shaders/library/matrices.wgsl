// The tiled form of library/product.wgsl on subgroup matrices, which multiply float16 and sum in
// float32. They are MATRIX_SIZE square. The subgroups of a workgroup stand in two rows, and each sums
// MATRIX_ROWS × MATRIX_COLUMNS of them.

alias LeftMatrix = subgroup_matrix_left<f16, MATRIX_SIZE, MATRIX_SIZE>;
alias RightMatrix = subgroup_matrix_right<f16, MATRIX_SIZE, MATRIX_SIZE>;
alias SumMatrix = subgroup_matrix_result<f32, MATRIX_SIZE, MATRIX_SIZE>;

// A tile keeps its quads as they lie in memory. The two spare ones after each run of them spread
// accesses over the banks.
fn runLength(order: u32, lines: u32) -> u32 { return select(TILE_DEPTH, lines, order == ACROSS) / 4 + 2; }

fn placeInHalves(order: u32, lines: u32, spot: Spot) -> u32 {
  let at = select(vec2u(spot.line, spot.k), vec2u(spot.k, spot.line), order == ACROSS);
  return at.x * runLength(order, lines) + at.y / 4;
}

var<workgroup> leftHalves: array<vec4<f16>, TILE_ROWS * TILE_DEPTH / 4 + 2 * max(TILE_ROWS, TILE_DEPTH)>;
var<workgroup> rightHalves: array<vec4<f16>, TILE_COLUMNS * TILE_DEPTH / 4 + 2 * max(TILE_COLUMNS, TILE_DEPTH)>;

fn putHalves(thread: u32, loads: Loads) {
  @unroll(n, LEFT_LOADS) {
    leftHalves[placeInHalves(LEFT_ORDER, TILE_ROWS, leftSpot(thread, n))] = vec4<f16>(loads.left[n]);
  }
  @unroll(n, RIGHT_LOADS) {
    rightHalves[placeInHalves(RIGHT_ORDER, TILE_COLUMNS, rightSpot(thread, n))] = vec4<f16>(loads.right[n]);
  }
}

fn leftMatrixAt(spot: Spot) -> LeftMatrix {
  let place = placeInHalves(LEFT_ORDER, TILE_ROWS, spot);
  let stride = runLength(LEFT_ORDER, TILE_ROWS);
  if (LEFT_ORDER == ACROSS) {
    return subgroupMatrixLoad<LeftMatrix, col_major>(&leftHalves, place, stride);
  }
  return subgroupMatrixLoad<LeftMatrix, row_major>(&leftHalves, place, stride);
}

fn rightMatrixAt(spot: Spot) -> RightMatrix {
  let place = placeInHalves(RIGHT_ORDER, TILE_COLUMNS, spot);
  let stride = runLength(RIGHT_ORDER, TILE_COLUMNS);
  if (RIGHT_ORDER == ACROSS) {
    return subgroupMatrixLoad<RightMatrix, row_major>(&rightHalves, place, stride);
  }
  return subgroupMatrixLoad<RightMatrix, col_major>(&rightHalves, place, stride);
}

// A thread can read the sums of a matrix only from memory, where each subgroup has room for one.
const MATRIX_QUADS = MATRIX_SIZE * MATRIX_SIZE / 4;
var<workgroup> matrixSums: array<vec4f, TILE_THREADS / SUBGROUP_SIZE * MATRIX_QUADS>;

fn emitMatrix(work: TileWork, thread: u32, corner: vec2u, sums: SumMatrix) {
  let start = thread / SUBGROUP_SIZE * MATRIX_QUADS;
  subgroupMatrixStore<row_major>(&matrixSums, start, sums, MATRIX_SIZE / 4);
  workgroupBarrier();
  for (var quad = thread % SUBGROUP_SIZE; quad < MATRIX_QUADS; quad += SUBGROUP_SIZE) {
    let row = work.firstRow + corner.x + quad * 4 / MATRIX_SIZE;
    let column = work.firstColumn + corner.y + quad * 4 % MATRIX_SIZE;
    if (row < u.p.sizes.rows && column < u.p.sizes.columns) {
      emit(work.batch, row, column, matrixSums[start + quad]);
    }
  }
  workgroupBarrier();
}

fn multiplyMatrices(group: u32, thread: u32) {
  let work = tileWorkOf(group);
  let lines = linesOf(work, thread);
  let subgroup = thread / SUBGROUP_SIZE;
  let corner = vec2u(subgroup % 2 * MATRIX_ROWS, subgroup / 2 * MATRIX_COLUMNS) * MATRIX_SIZE;

  var sums: array<array<SumMatrix, MATRIX_COLUMNS>, MATRIX_ROWS>;
  var loads = loadTiles(thread, lines, work.first);
  for (var start = work.first; start < work.end; start += TILE_DEPTH) {
    putHalves(thread, loadsUpTo(work.end, thread, loads, start));
    workgroupBarrier();
    loads = loadTiles(thread, lines, start + TILE_DEPTH);
    for (var k = 0u; k < TILE_DEPTH; k += MATRIX_SIZE) {
      var rights: array<RightMatrix, MATRIX_COLUMNS>;
      @unroll(j, MATRIX_COLUMNS) { rights[j] = rightMatrixAt(Spot(corner.y + j * MATRIX_SIZE, k)); }
      @unroll(i, MATRIX_ROWS) {
        let left = leftMatrixAt(Spot(corner.x + i * MATRIX_SIZE, k));
        @unroll(j, MATRIX_COLUMNS) {
          sums[i][j] = subgroupMatrixMultiplyAccumulate(left, rights[j], sums[i][j]);
        }
      }
    }
    workgroupBarrier();
  }

  @unroll(i, MATRIX_ROWS) {
    @unroll(j, MATRIX_COLUMNS) {
      emitMatrix(work, thread, corner + vec2u(i, j) * MATRIX_SIZE, sums[i][j]);
    }
  }
}
