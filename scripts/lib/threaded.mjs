// Derives the binary for threads from the one for a single thread. Their code is the same, so a
// second link would only cost time. Three things differ:
//
// - The memory that it imports is shared.
// - Its static data is a custom section, which bindings/js/wasm.ts copies into the memory once.
//   Data segments would be written again by each worker's instance, over the engine's live state.
// - It has no start function, for the same reason. The linker's only clears the variables that begin
//   as zero, which a new memory is already.

import { binaryOf, customSection, importsOf, Reader, SECTION, sectionsOf } from "./wasm-format.mjs";

const LIMITS = { bounded: 1, shared: 3 };
const OPCODE = { end: 0x0b, i32Const: 0x41 };

/** @param {Buffer} section */
function withSharedMemory(section) {
  const reader = new Reader(Buffer.from(section));
  reader.at = importsOf(section).limitsAt;
  reader.expect(LIMITS.bounded, "a largest size for its memory");
  reader.bytes[reader.at - 1] = LIMITS.shared;
  return reader.bytes;
}

/**
 * The address of a data section's first byte, and then the memory as its segments leave it.
 * @param {Buffer} section
 */
function imageOf(section) {
  const reader = new Reader(section);
  const segments = Array.from({ length: reader.number() }, () => {
    reader.expect(0, "active data segments");
    reader.expect(OPCODE.i32Const, "constant addresses for its data");
    const address = reader.number();
    reader.expect(OPCODE.end, "constant addresses for its data");
    return { address, bytes: reader.vector() };
  });
  const start = Math.min(...segments.map(({ address }) => address));
  const end = Math.max(...segments.map(({ address, bytes }) => address + bytes.length));
  const image = Buffer.alloc(4 + end - start);
  image.writeUInt32LE(start);
  for (const { address, bytes } of segments) bytes.copy(image, 4 + address - start);
  return image;
}

/** @param {Buffer} binary */
export function threadedBinary(binary) {
  const sections = sectionsOf(binary)
    .filter(({ id }) => id !== SECTION.dataCount && id !== SECTION.start)
    .map(({ id, bytes }) => {
      if (id === SECTION.data) return customSection("heddle.data", imageOf(bytes));
      return { id, bytes: id === SECTION.imports ? withSharedMemory(bytes) : bytes };
    });
  return binaryOf(sections);
}
