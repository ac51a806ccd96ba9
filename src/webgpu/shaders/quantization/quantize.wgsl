// To integers of BITS bits from LEAST up. A thread fills a word, with zeros past the end.

struct Parameters { scaling: Scaling, size: u32 }

const PER_WORD = 32 / BITS;

fn element(word: u32) {
  var packed = 0u;
  for (var n = 0u; n < PER_WORD; n++) {
    let i = word * PER_WORD + n;
    if (i >= u.p.size) { break; }
    let j = scaleOf(i);
    let integer = quantized(load0(i), load1(j), i32(load2(j)), LEAST, LEAST + (1 << BITS) - 1);
    packed = insertBits(packed, u32(integer), n * BITS, BITS);
  }
  atomicStore(&output0[word], packed);
}
