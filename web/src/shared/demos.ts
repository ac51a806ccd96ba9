/** The pages, by their files' names. */
export const DEMOS = {
  chat: {
    label: "Chat",
    title: "Chat in the tab",
    lead: "Talk to a language model that runs on this device. Edit an earlier message or ask for another answer, and it reads only what changed.",
  },
  transcribe: {
    label: "Transcribe",
    title: "Speech to text",
    lead: "Whisper writes down what your microphone hears, or a recording, short or long. The sound stays on this device.",
  },
  train: {
    label: "Train",
    title: "Train in the tab",
    lead: "Teach a convolutional network to read digits, try it on your own handwriting, and take it away as an ONNX file.",
  },
  inspect: {
    label: "Inspect",
    title: "Model inspector",
    lead: "Drop in any ONNX file to see its graph and weights, time each step of a run, and freeze or quantise it. The file stays on this device.",
  },
  search: {
    label: "Search",
    title: "Semantic search",
    lead: "Find passages by what they mean, with a transformer from the Hugging Face hub. Your text stays on this device.",
  },
  dynamic: {
    label: "Dynamic",
    title: "Dynamic graph",
    lead: "A network whose structure is data. Rewire it, swap a module, and watch each input take its own path.",
  },
  benchmark: {
    label: "Benchmark",
    title: "Benchmark",
    lead: "Measure baseline SIMD, relaxed SIMD, threads and WebGPU against each other, live, on this device.",
  },
};

/** The name of one of the pages. */
export type DemoName = keyof typeof DEMOS;
