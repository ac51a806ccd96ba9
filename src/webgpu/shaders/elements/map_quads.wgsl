// As map.wgsl, four floats to a thread.

fn element(i: u32) { storeQuad0(4 * i, vec4f(), 4); }
