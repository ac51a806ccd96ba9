import { check, report } from "./check.js";

const query = new URLSearchParams(location.search);
const dist = `${query.get("cdn") ?? ""}/node_modules/heddle/dist`;

const answerOf = (source) =>
  new Promise((resolve, reject) => {
    source.onmessage = ({ data }) => resolve(data);
    source.onerror = ({ message }) => reject(new Error(message));
  });

const places = {
  async page() {
    const paths = [
      "index.js",
      "generate/index.js",
      "media/index.js",
      "ort/index.js",
      "nn/index.js",
    ];
    const [heddle, generate, media, ort, nn] = await Promise.all(
      paths.map((path) => import(`${dist}/${path}`)),
    );
    return check({ heddle, generate, media, ort, nn }, "model.onnx");
  },
  async alone() {
    const { Session, tensor } = await import(`${dist}/index.js`);
    const session = await Session.create("model.onnx", { worker: query.has("worker") });
    return [...(await session.run({ x: tensor([[5, 6]]) })).y.data];
  },
  async kept() {
    const { Session, tensor } = await import(`${dist}/index.js`);
    const session = await Session.create(query.get("model"), { cache: true });
    return [...(await session.run({ x: tensor([1]) })).y.data];
  },
  async images() {
    const { readImages } = await import("./images.js");
    return readImages(await import(`${dist}/media/index.js`));
  },
  async devices() {
    const { runOnBothDevices } = await import("./devices.js");
    return runOnBothDevices(await import(`${dist}/index.js`));
  },
  worker() {
    const worker = new Worker("worker.js", { type: "module" });
    worker.postMessage(null);
    return answerOf(worker);
  },
  async serviceWorker() {
    await navigator.serviceWorker.register("worker.js", { type: "module" });
    (await navigator.serviceWorker.ready).active.postMessage(null);
    return answerOf(navigator.serviceWorker);
  },
};
report(places[query.get("in")]());
