// Attributes, as the engine takes them.

import { checkRecord, refuse } from "../base/check.js";
import type { NativeAttribute } from "../engine/native.js";
import type { Parcel } from "../engine/parcel.js";
import { Tensor } from "../tensor/tensor.js";
import type { Attributes } from "./options.js";

// The numbers of AttributeKind in src/graph/attributes.h. Each list is its item's plus LIST.
const INT = 0;
const FLOAT = 1;
const STRING = 2;
const LIST = 3;
const TENSOR = 6;

/** Numbers go as floats, which the engine converts to the kind that the operator declares. */
function kindOf(name: string, value: unknown): number {
  if (typeof value === "string") return STRING;
  if (typeof value === "number") return FLOAT;
  if (typeof value === "boolean") return INT;
  if (typeof value === "bigint" && BigInt.asIntN(64, value) === value) return INT;
  return refuse(`the attribute ${name}`, "a number, a string, a list of one or a Tensor", value);
}

/** Leaves out those that are `undefined`, and puts tensors in `tensors`. */
export function encodeAttributes(attributes: Attributes, tensors: Parcel): NativeAttribute[] {
  const encoded: NativeAttribute[] = [];
  let tensorCount = 0;
  for (const [name, value] of Object.entries(checkRecord("the attributes", attributes))) {
    if (value === undefined) continue;
    if (value instanceof Tensor) {
      tensors.add(value, "attribute", name);
      encoded.push([name, TENSOR, tensorCount++]);
      continue;
    }
    const isList = Array.isArray(value);
    const items = isList ? Array.from(value) : [value];
    const kinds = new Set(items.map((item) => kindOf(name, item)));
    const isWhole = kinds.has(INT) && items.every((item) => Number.isInteger(Number(item)));
    if (kinds.has(STRING) && kinds.size > 1) refuse(`the attribute ${name}`, "of one kind", value);
    const kind = kinds.has(STRING) ? STRING : isWhole ? INT : FLOAT;
    const converted = items.map((item) => [BigInt, Number, String][kind]!(item));
    encoded.push(isList ? [name, kind + LIST, converted] : [name, kind, converted[0]]);
  }
  return encoded;
}
