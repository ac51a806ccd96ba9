// Loads the package from the folder that this script's own URL names, in a page or in a worker.

import { checkThreads } from "./threads.js";

const folder = new URL(import.meta.url).searchParams.get("from") ?? "/heddle";
globalThis.outcome = import(`${folder}/index.js`).then(checkThreads);
if (!globalThis.document) globalThis.outcome.catch(String).then((outcome) => postMessage(outcome));
