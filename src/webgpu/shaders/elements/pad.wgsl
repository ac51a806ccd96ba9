// Each axis of view 0 has the result's size, the input's stride, the number of new positions before
// the input's, and the number of those. Operand 1 is the constant.

const MODE_constant = 0;
const MODE_edge = 1;
const MODE_wrap = 2;
const MODE_reflect = 3;

fn element(i: u32) {
  let header = u.views[0];
  var place = header.x;
  var rest = i;
  for (var left = header.z; left > 0; left--) {
    let axis = u.views[header.y + left - 1];
    let count = i32(axis.w);
    var at = i32(rest % axis.x) - i32(axis.z);
    rest /= axis.x;
    if (MODE == MODE_constant) {
      if (at < 0 || at >= count) {
        store0(i, load1(0));
        return;
      }
    } else if (MODE == MODE_edge || count == 1) {
      at = clamp(at, 0, count - 1);
    } else {
      let period = select(2 * (count - 1), count, MODE == MODE_wrap);
      at = select(at % period, period - 1 - (-1 - at) % period, at < 0);
      at = select(at, period - at, at >= count);
    }
    place += u32(at) * axis.y;
  }
  store0(i, load0(place));
}
