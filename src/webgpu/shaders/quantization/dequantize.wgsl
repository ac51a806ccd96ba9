struct Parameters { scaling: Scaling }

fn element(i: u32) {
  let j = scaleOf(i);
  store0(i, f32(i32(load0(i)) - i32(load2(j))) * load1(j));
}
