// A convolution whose groups have few filters, as a depthwise one. A thread takes four adjacent
// pixels of a line, and only the lines of the window that are not padding. If the window SLIDES by
// one pixel from tap to tap and from pixel to pixel, the four share all their loads but one.

alias Parameters = DirectConvParameters;

fn inputAt(line: u32, x: u32) -> f32 {
  if (x < u.p.window.input.z) { return load0(line + x); }
  return 0;
}

fn inputsAt(line: u32, x: vec4u) -> vec4f {
  return vec4f(inputAt(line, x.x), inputAt(line, x.y), inputAt(line, x.z), inputAt(line, x.w));
}

fn element(i: u32) {
  let window = u.p.window;
  let quads = (window.output.z + 3) / 4;
  let lines = window.output.x * window.output.y;
  let column = i % quads * 4;
  let plane = i / quads / lines;
  let pixel = i / quads % lines * window.output.z + column;
  let start = windowStart(pixel);
  let taps = tapsWithin(start, window.input);
  let outputChannel = plane % (u.p.groups * u.p.filters);

  var sums = vec4f(load2(outputChannel));
  for (var channel = 0u; channel < u.p.channels; channel++) {
    let inputs = (plane / u.p.filters * u.p.channels + channel) * volumeOf(window.input);
    let weights = (outputChannel * u.p.channels + channel) * volumeOf(KERNEL);
    for (var z = taps[0].x; z < taps[1].x; z++) {
      for (var y = taps[0].y; y < taps[1].y; y++) {
        let line = inputs + ravel(vec3u(start.xy + vec2u(z, y) * window.dilation.xy, 0), window.input);
        let lineWeights = weights + ravel(vec3u(z, y, 0), KERNEL);
        var x = vec4f();
        @when(SLIDES) { x = inputsAt(line, start.z + STEPS.xxyz); }
        for (var tap = 0u; tap < KERNEL.z; tap++) {
          @when(SLIDES) { x = vec4f(x.yzw, inputAt(line, start.z + tap + 3)); }
          @when(!SLIDES) {
            x = inputsAt(line, start.z + STEPS * window.stride.z + tap * window.dilation.z);
          }
          sums = fma(x, vec4f(load1(lineWeights + tap)), sums);
        }
      }
    }
  }
  storeQuad0(plane * volumeOf(window.output) + pixel, sums, window.output.z - column);
}
