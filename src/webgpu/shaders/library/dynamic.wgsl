// DynamicQuantizeLinear of operand 0. Its bounds are the least and the largest of zero and the elements.

fn widened(bounds: vec2f, x: f32) -> vec2f {
  return vec2f(Min_float32(bounds.x, x), Max_float32(bounds.y, x));
}

fn boundsAcrossLanes(lane: Lane, bounds: vec2f) -> vec2f {
  return vec2f(acrossLanes(ReduceMin, lane, bounds.x), acrossLanes(ReduceMax, lane, bounds.y));
}

struct DynamicScaling { scale: f32, zeroPoint: i32 }

var<private> dynamicScaling: DynamicScaling;

fn chooseScaling(bounds: vec2f) {
  let scale = select(Div_float32(bounds.y - bounds.x, 255), 1, Equal_float32(bounds.x, bounds.y));
  dynamicScaling = DynamicScaling(scale, quantized(-bounds.x, scale, 0, 0, 255));
}

// The bytes of a word of the result, with zeros from element `size` on.
fn quantizedWord(word: u32, size: u32) -> u32 {
  var packed = 0u;
  for (var n = 0u; n < 4 && 4 * word + n < size; n++) {
    packed |= u32(quantized(load0(4 * word + n), dynamicScaling.scale, dynamicScaling.zeroPoint, 0, 255)) << (8 * n);
  }
  return packed;
}

// The word at which a scale and a zero point follow so many bytes; see planners/quantization.h.
fn scalingPlace(size: u32) -> u32 { return (size + 15) / 16 * 4; }

fn loadScaling(size: u32) {
  dynamicScaling = DynamicScaling(fromBits(word0(scalingPlace(size))), i32(word0(scalingPlace(size) + 1)));
}

// For a token, each workgroup of a product quantises the row for itself, which saves a dispatch.
var<workgroup> ownBytes: array<u32, 2048>;

fn quantizeInWorkgroup(thread: u32, size: u32) {
  var bounds = vec2f();
  for (var i = thread; i < size; i += THREADS) { bounds = widened(bounds, load0(i)); }
  chooseScaling(vec2f(fromBits(across_u32(ReduceMin, thread, THREADS, 1, bitcast<u32>(bounds.x))),
                      fromBits(across_u32(ReduceMax, thread, THREADS, 1, bitcast<u32>(bounds.y)))));
  for (var word = thread; word < size / 4; word += THREADS) { ownBytes[word] = quantizedWord(word, size); }
  workgroupBarrier();
}
