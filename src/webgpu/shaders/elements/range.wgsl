// Integers that fit 32 bits, which CONVERT gives the result's dtype.

struct Parameters { start: i32, delta: i32 }

fn element(i: u32) { store0(i, CONVERT(u.p.start + i32(i) * u.p.delta)); }
