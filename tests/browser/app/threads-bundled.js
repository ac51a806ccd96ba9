import * as heddle from "heddle";
import { checkThreads } from "./threads.js";

globalThis.outcome = checkThreads(heddle);
