// Zip archives, as far as NumPy's .npz files use them: stored or deflated entries, and zip64's sizes.

import { gzipSync, inflateRawSync } from "node:zlib";
import { reject } from "./command.js";

/** What each kind of record begins with. */
const SIGNATURE = {
  file: 0x04034b50,
  listing: 0x02014b50,
  end: 0x06054b50,
  locator64: 0x07064b50,
};
const METHOD = { stored: 0, deflated: 8 };
const FLAG = { encrypted: 1, utf8: 1 << 11 };
/** The bytes of each record, without its names and extras. */
const BYTES = { file: 30, listing: 46, end: 22, locator64: 20 };
/** Stands for a number that is in zip64's extra field, which has this tag. */
const [IN_ZIP64, ZIP64_TAG] = [0xffffffff, 1];

/** A gzip stream ends with the checksum that zip uses, and the size. Node 20.14 has no `crc32`. */
function checksumOf(contents: Uint8Array): number {
  const stream = gzipSync(contents, { level: 0 });
  return stream.readUInt32LE(stream.length - 8);
}

const read64 = (bytes: Buffer, at: number) => Number(bytes.readBigUInt64LE(at));

/** The number of entries, and where their listing starts. */
function findListing(file: Buffer): [count: number, start: number] {
  let end = file.length - BYTES.end;
  while (end >= 0 && file.readUInt32LE(end) !== SIGNATURE.end) end--;
  if (end < 0) reject("it is not a zip archive, or is cut short");
  const locator = end - BYTES.locator64;
  if (locator < 0 || file.readUInt32LE(locator) !== SIGNATURE.locator64) {
    return [file.readUInt16LE(end + 10), file.readUInt32LE(end + 16)];
  }
  const end64 = read64(file, locator + 8);
  return [read64(file, end64 + 32), read64(file, end64 + 48)];
}

/** An entry's size, its stored size and its offset. Those that are too large follow in `extras`. */
function extentsOf(record: Buffer, extras: Buffer): number[] {
  let at = 0;
  while (at < extras.length && extras.readUInt16LE(at) !== ZIP64_TAG) {
    at += 4 + extras.readUInt16LE(at + 2);
  }
  let wide = 0;
  return [24, 20, 42].map((field) => {
    const number = record.readUInt32LE(field);
    return number === IN_ZIP64 ? read64(extras, at + 4 + 8 * wide++) : number;
  });
}

function contentsOf(file: Buffer, record: Buffer, extras: Buffer, name: string): Buffer {
  if (record.readUInt16LE(8) & FLAG.encrypted) reject(`its entry "${name}" is encrypted`);
  const [size = 0, storedSize = 0, offset = 0] = extentsOf(record, extras);
  const start =
    offset + BYTES.file + file.readUInt16LE(offset + 26) + file.readUInt16LE(offset + 28);
  let contents = file.subarray(start, start + storedSize);
  const method = record.readUInt16LE(10);
  if (method === METHOD.deflated) {
    contents = inflateRawSync(contents, { maxOutputLength: Math.max(size, 1) });
  } else if (method !== METHOD.stored) {
    reject(`its entry "${name}" is compressed by another method than deflate`);
  }
  if (checksumOf(contents) !== record.readUInt32LE(16)) reject(`its entry "${name}" is damaged`);
  return contents;
}

/** The names and contents of an archive's entries. */
export function decodeZip(bytes: Uint8Array): [string, Uint8Array][] {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const entries: [string, Uint8Array][] = [];
  try {
    const [count, start] = findListing(file);
    for (let record = file.subarray(start); entries.length < count; ) {
      if (record.readUInt32LE(0) !== SIGNATURE.listing) reject("its list of entries is damaged");
      const nameEnd = BYTES.listing + record.readUInt16LE(28);
      const extrasEnd = nameEnd + record.readUInt16LE(30);
      const name = record.toString("utf8", BYTES.listing, nameEnd);
      entries.push([name, contentsOf(file, record, record.subarray(nameEnd, extrasEnd), name)]);
      record = record.subarray(extrasEnd + record.readUInt16LE(32));
    }
  } catch (error) {
    // Node throws these for an offset outside the file, and for an entry past its stated size.
    if (error instanceof RangeError) reject("the archive is damaged");
    throw error;
  }
  return entries;
}

/** Little-endian numbers, each with its width in bytes. */
function fields(...numbers: [width: number, value: number][]): Buffer {
  return Buffer.concat(
    numbers.map(([width, value]) => {
      const field = Buffer.alloc(width);
      field.writeUIntLE(value, 0, width);
      return field;
    }),
  );
}

/** An archive of stored entries. They are less than 4 GiB together, as the heap is. */
export function encodeZip(entries: readonly [string, Uint8Array][]): Uint8Array {
  const [VERSION, JANUARY_1980] = [20, 33];
  const files: Uint8Array[] = [];
  const records: Uint8Array[] = [];
  let offset = 0;
  for (const [text, contents] of entries) {
    const name = Buffer.from(text);
    const description = Buffer.concat([
      fields([2, VERSION], [2, FLAG.utf8], [2, METHOD.stored], [2, 0], [2, JANUARY_1980]),
      fields([4, checksumOf(contents)], [4, contents.length], [4, contents.length]),
      fields([2, name.length], [2, 0]),
    ]);
    files.push(fields([4, SIGNATURE.file]), description, name, contents);
    // The zeros are a comment's length, a disk's number and the file's attributes.
    records.push(fields([4, SIGNATURE.listing], [2, VERSION]), description, Buffer.alloc(10));
    records.push(fields([4, offset]), name);
    offset += BYTES.file + name.length + contents.length;
  }
  const listing = Buffer.concat(records);
  const counts = fields([2, entries.length], [2, entries.length]);
  const place = fields([4, listing.length], [4, offset], [2, 0]);
  return Buffer.concat([...files, listing, fields([4, SIGNATURE.end], [4, 0]), counts, place]);
}
