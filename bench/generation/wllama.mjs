// llama.cpp as WebAssembly, on the same checkpoint in Q4_0. It takes and gives text, and times itself.

/** @type {import("./tasks.mjs").Open} */
export async function openWllama({ files }) {
  const { Wllama } = await import("@wllama/wllama");
  const binary = new URL("wasm/wllama.wasm", import.meta.resolve("@wllama/wllama")).href;
  const wllama = new Wllama({ default: binary }, { suppressNativeLog: true });
  // It would otherwise download a slower build, in a browser that cannot run this one.
  wllama.setCompat(null);
  const model = new Blob([(await files.read("model.gguf")) ?? ""]);
  await wllama.loadModel([model], { n_threads: 1, n_gpu_layers: 0, n_ctx: 2048, n_parallel: 1 });
  if (wllama.getNumThreads() !== 1) throw new Error("it does not keep to one thread");

  const tokenizer = JSON.parse(new TextDecoder().decode(await files.read("tokenizer.json")));
  const pieces = new Map(Object.entries(tokenizer.model.vocab).map(([piece, id]) => [id, piece]));
  /** @param {number[]} ids */
  const spell = (ids) =>
    ids
      .map((id) => pieces.get(id))
      .join("")
      .replaceAll("Ġ", " ")
      .replaceAll("Ċ", "\n");

  return {
    async time(ids, expected) {
      const prompt = spell(ids);
      const request = { prompt, max_tokens: expected.length, temperature: 0, cache_prompt: false };
      const { choices, timings } = await wllama.createCompletion(request);
      const [found, wanted] = [choices[0]?.text, spell(expected)];
      if (found !== wanted) throw new Error(`the text is "${found}", not "${wanted}"`);
      if (timings?.prompt_n !== ids.length) throw new Error("it read other tokens than the prompt");
      // The first token comes with the prompt.
      return { promptMs: timings.prompt_ms, tokenMs: timings.predicted_ms / (expected.length - 1) };
    },
  };
}
