// The entry point of `heddle/media` under Node, which has to read the binary from a file.

import "../node.js";

export * from "./index.js";
