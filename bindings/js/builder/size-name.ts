// What a shape shows for a size that code may well take for a number. JavaScript would take
// `i < null` and `i < "length"` for false, and a loop over such a size would build nothing.

import { HeddleError } from "../base/error.js";

/** A size's name, which refuses arithmetic and ordering. */
export class SizeName extends String {
  readonly #complaint: string;

  constructor(name: string, complaint: string) {
    super(name);
    this.#complaint = complaint;
  }

  override valueOf(): never {
    throw new HeddleError("invalid-argument", this.#complaint);
  }
}
