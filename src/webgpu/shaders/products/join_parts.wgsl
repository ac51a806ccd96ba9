// Adds up the parts into which library/product.wgsl has split a depth.

struct Parameters { size: u32, parts: u32, partStride: u32 }

fn element(quad: u32) {
  let i = 4 * quad;
  var sums = quad0(i, 1);
  for (var part = 1u; part < u.p.parts; part++) { sums += quad0(part * u.p.partStride + i, 1); }
  storeQuad0(i, vec4<Out0>(sums), u.p.size - i);
}
