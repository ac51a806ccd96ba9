// Attention for many queries, as two tiled products for each block of keys: the queries by the keys,
// and the weights by the values, whose columns take VALUE_ROUNDS tiles.
// A block has as many keys as a tile has columns, and as it is deep.

alias Parameters = AttentionParameters;
alias Absent4 = int64;

const THREADS = TILE_THREADS;

// The threads that share rows are neighbours.
fn acrossColumns(reduction: u32, thread: u32, value: vec4f) -> vec4f {
  return across_vec4f(reduction, thread, COLUMN_THREADS, 1, value);
}

fn cooperate(group: u32, thread: u32) {
  let task = taskOf(group, TILE_ROWS, TILE_COLUMNS);
  var queries: array<u32, LEFT_LOADS>;
  @unroll(n, LEFT_LOADS) {
    queries[n] = startOfRow(u.p.queries, task, task.firstRow + spotOf(ALONG, TILE_ROWS, thread, n).line);
  }

  // For each of the thread's quads of rows. Its totals are of its own keys until the end.
  var masks: array<RowMasks, ROW_QUADS>;
  var peaks: array<vec4f, ROW_QUADS>;
  var totals: array<vec4f, ROW_QUADS>;
  @unroll(i, ROW_QUADS) {
    masks[i] = masksOf(task, task.firstRow + rowOfBlock(thread, i));
    peaks[i] = vec4f(LOWEST);
  }
  var sums: array<TileSums, VALUE_ROUNDS>;
  let column = columnOfBlock(thread, 0);

  for (var block = task.firstKey; block < task.endKey; block += TILE_COLUMNS) {
    var products = TileSums();
    for (var k = 0u; k < u.p.keySize; k += TILE_DEPTH) {
      @unroll(n, LEFT_LOADS) {
        let spot = spotOf(ALONG, TILE_ROWS, thread, n);
        put_left(ALONG, spot, queryAt(queries[n], k + spot.k));
      }
      @unroll(n, RIGHT_LOADS) {
        let spot = spotOf(ALONG, TILE_COLUMNS, thread, n);
        put_right(ALONG, spot, keyAt(task, block + spot.line, k + spot.k));
      }
      workgroupBarrier();
      products = addTiles(products, thread, ALONG, ALONG);
      workgroupBarrier();
    }

    @unroll(i, ROW_QUADS) {
      // Firefox does not take one alias of an array for another.
      let byRow = products[i][0];
      let byKey = transposedIf(true, Block(byRow[0], byRow[1], byRow[2], byRow[3]));
      var scores: array<vec4u, 4>;
      var peak = peaks[i];
      @unroll(j, 4) {
        scores[j] = scoresOf(masks[i], block + column + j, byKey[j]);
        peak = max(peak, finiteScores(scores[j]));
      }
      peak = acrossColumns(ReduceMax, thread, peak);
      let rescaling = decay(peaks[i], peak);
      peaks[i] = peak;
      totals[i] *= rescaling;
      @unroll(round, VALUE_ROUNDS) {
        @unroll(r, 4) { sums[round][i][0][r] *= rescaling[r]; }
      }
      @unroll(j, 4) {
        let weights = weightsOf(scores[j], peak);
        totals[i] += weights;
        put_left(ACROSS, Spot(rowOfBlock(thread, i), column + j), weights);
      }
    }

    @unroll(round, VALUE_ROUNDS) {
      @unroll(n, RIGHT_LOADS) {
        let spot = spotOf(ACROSS, TILE_COLUMNS, thread, n);
        put_right(ACROSS, spot, valueAt(task, block + spot.k, round * TILE_COLUMNS + spot.line));
      }
      workgroupBarrier();
      sums[round] = addTiles(sums[round], thread, ACROSS, ACROSS);
      workgroupBarrier();
    }
  }

  @unroll(i, ROW_QUADS) {
    let total = acrossColumns(ReduceSum, thread, totals[i]);
    @unroll(round, VALUE_ROUNDS) {
      @unroll(r, 4) {
        let row = task.firstRow + rowOfBlock(thread, i) + r;
        emitRow(task, row, round * TILE_COLUMNS + column, sums[round][i][0][r], peaks[i][r], total[r]);
      }
    }
  }
}
