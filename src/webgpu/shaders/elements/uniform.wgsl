// heddle.KeyedUniform, with the very bits of the CPU's kernel.

struct Parameters { keyLength: u32 }

// cpu/ops/philox.h.
fn philox(firstKey: u32, counter: vec2u) -> vec2u {
  var key = firstKey;
  var state = counter;
  for (var n = 0; n < 10; n++) {
    let product = wideProduct(0xd256d193, state.x);
    state = vec2u(product.y ^ key ^ state.y, product.x);
    key += 0x9e3779b9;
  }
  return state;
}

fn element(i: u32) {
  var hash = vec2u(u.p.keyLength, 0);
  for (var k = 0u; k < u.p.keyLength; k++) { hash = philox(u32(load0(k)), hash); }
  let bits = philox(hash.y, vec2u(i / 2, hash.x));
  store0(i, f32(select(bits.y, bits.x, i % 2 == 1) >> 8) * 0x1p-24f);
}
