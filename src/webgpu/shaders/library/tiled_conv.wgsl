// What the tiled convolutions of floats and of bytes share. Each group of each image is a batch.

var<private> groupFilter: u32;
var<private> groupChannel: u32;

fn enterGroup(batch: u32) {
  groupFilter = batch % u.p.groups * u.p.sizes.rows;
  groupChannel = batch * u.p.channels;
}

// Where the weights of one of the group's filters start.
fn filterStart(row: u32) -> u32 { return (groupFilter + row) * u.p.channels * volumeOf(KERNEL); }

// The pixel of the input that a tap meets, which may lie outside.
fn pixelOfTap(origin: vec3u, tap: u32) -> vec3u {
  return origin + unravel(tap, KERNEL) * u.p.window.dilation;
}
