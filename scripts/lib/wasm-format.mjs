// Reads and writes as much of WebAssembly's binary format as the steps after the link need.

import { Failure } from "./process.mjs";

/** @typedef {{ id: number, bytes: Buffer }} Section */

export const SECTION = { custom: 0, imports: 2, start: 8, code: 10, data: 11, dataCount: 12 };
const IMPORT = { function: 0, memory: 2 };
const HEADER = Buffer.from("\0asm\x01\0\0\0");

/** A place in a part of a binary. */
export class Reader {
  at = 0;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** An unsigned LEB128 number. A signed one that is not negative reads the same. */
  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes.readUInt8(this.at++);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }

  /** The bytes that follow their count. */
  vector() {
    const length = this.number();
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }

  /**
   * @param {number} value
   * @param {string} what
   */
  expect(value, what) {
    if (this.number() !== value) throw new Failure(`The linked binary lacks ${what}.`);
  }
}

/**
 * The inverse of Reader.number.
 * @param {number} value
 */
export function numberOf(value) {
  const bytes = [];
  let rest = value;
  for (; rest >= 128; rest >>>= 7) bytes.push(128 + (rest % 128));
  return Buffer.from([...bytes, rest]);
}

/**
 * The inverse of Reader.vector.
 * @param {Buffer} bytes
 */
export const vectorOf = (bytes) => Buffer.concat([numberOf(bytes.length), bytes]);

/**
 * @param {Buffer} binary
 * @returns {Section[]}
 */
export function sectionsOf(binary) {
  const reader = new Reader(binary.subarray(HEADER.length));
  const sections = [];
  while (reader.at < reader.bytes.length) {
    sections.push({ id: reader.number(), bytes: reader.vector() });
  }
  return sections;
}

/**
 * The inverse of sectionsOf.
 * @param {Section[]} sections
 */
export function binaryOf(sections) {
  const parts = sections.flatMap(({ id, bytes }) => [numberOf(id), vectorOf(bytes)]);
  return Buffer.concat([HEADER, ...parts]);
}

/**
 * @param {string} name
 * @param {Buffer} contents
 * @returns {Section}
 */
export function customSection(name, contents) {
  return { id: SECTION.custom, bytes: Buffer.concat([vectorOf(Buffer.from(name)), contents]) };
}

/**
 * The number of functions in a section of imports, and the position of the memory's limits in it.
 * @param {Buffer} section
 */
export function importsOf(section) {
  const reader = new Reader(section);
  let functionCount = 0;
  for (let count = reader.number(); count > 0; count--) {
    reader.vector();
    reader.vector();
    if (reader.bytes[reader.at] === IMPORT.memory)
      return { functionCount, limitsAt: reader.at + 1 };
    reader.expect(IMPORT.function, "an import of its memory after those of functions");
    reader.number();
    functionCount++;
  }
  throw new Failure("The linked binary does not import its memory.");
}
