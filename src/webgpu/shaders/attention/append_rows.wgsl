// Writes fresh rows at the end of a cache whose length is its outermost axis, or of two such caches.
// A thread takes a quad of a row.

struct Cache {
  fresh: vec4u,
  size: u32,
  // Where the fresh rows go.
  start: u32,
}

struct Parameters { caches: array<Cache, 2>, batch: u32, heads: u32, quads: u32 }

fn element(i: u32) {
  let column = i % u.p.quads * 4;
  let row = i / u.p.quads;
  let head = row % u.p.heads;
  let item = row / u.p.heads % u.p.batch;
  let position = row / u.p.heads / u.p.batch;

  let first = u.p.caches[0];
  if (column < first.size) {
    let x = quad0(headRow(first.fresh, item, head, position) + column, 1);
    storeQuad0(first.start + row * first.size + column, x, first.size - column);
  }
  let second = u.p.caches[1];
  if (HAS_IN1 && column < second.size) {
    let x = quad1(headRow(second.fresh, item, head, position) + column, 1);
    storeQuad1(second.start + row * second.size + column, x, second.size - column);
  }
}
