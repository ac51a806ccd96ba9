// A transposed convolution whose groups have few filters: a thread to each element, which takes only
// the taps that no stride skips.

alias Parameters = DirectConvParameters;

fn element(i: u32) {
  let window = u.p.window;
  let plane = i / volumeOf(window.input);
  let pixel = unravel(i % volumeOf(window.input), window.input) + window.padBefore;
  let imageGroup = plane / u.p.filters;
  let firstTap = pixel % tapSteps();
  let taps = (window.kernel + tapSteps() - 1 - firstTap) / tapSteps();

  var sum = load2(plane % (u.p.groups * u.p.filters));
  for (var n = 0u; n < volumeOf(taps); n++) {
    let tap = firstTap + unravel(n, taps) * tapSteps();
    let source = transposedSource(pixel, tap);
    for (var channel = 0u; channel < u.p.channels * source.y; channel++) {
      let weights = (imageGroup % u.p.groups * u.p.channels + channel) * u.p.filters + plane % u.p.filters;
      let x = load0((imageGroup * u.p.channels + channel) * volumeOf(window.output) + source.x);
      sum = fma(x, load1(weights * volumeOf(window.kernel) + ravel(tap, window.kernel)), sum);
    }
  }
  store0(i, sum);
}
