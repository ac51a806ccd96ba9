// Uses each entry point of the package as an application would. Each setting passes the modules in.

export async function check({ heddle, generate, media, ort, nn }, model) {
  const { init, Session, tensor } = heddle;
  await init({ threads: 2 });
  async function runSession(worker) {
    const session = await Session.create(model, { worker, cache: true });
    const { y } = await session.run({ x: tensor([[5, 6]]) });
    return [...y.data];
  }
  const session = await runSession(false);
  const worker = await runSession(true).catch(({ code, message }) => `${code}: ${message}`);

  const x = new ort.Tensor("float32", [5, 6], [1, 2]);
  const { y } = await (await ort.InferenceSession.create(model)).run({ x });
  const rectified = await new nn.ReLU().run(tensor([-2, 3]));
  const greys = { data: Uint8Array.of(0, 200), width: 2, height: 1 };
  const image = media.toImageData(await media.fromImage(greys, { width: 1 }));
  const silence = await media.logMel([0], { sampleRate: 48000, seconds: 1 });
  // The model is no decoder, which only the engine can tell.
  const refusal = await generate.Decoder.create(model).catch(({ code }) => code);
  // By now, a worker of the pool that could not start has been noted.
  const { threads, notes } = await init();
  return {
    threads,
    notes,
    session,
    worker,
    generate: refusal,
    media: [...image.data, Math.round(1000 * silence.data[0])],
    ort: [...y.data],
    nn: [...rectified.data],
  };
}

/** Leaves a page's outcome for a driver to read, and posts it if there is none. */
export async function report(promise) {
  globalThis.outcome = promise.catch((error) => `${error}\n${error.stack}`);
  if (!new URLSearchParams(location.search).has("post")) return;
  const body = JSON.stringify(await globalThis.outcome);
  // The answer is the next page to visit.
  location.href = await (await fetch("/outcome", { method: "POST", body })).text();
}
