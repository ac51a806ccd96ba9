// Takes the colour profile out of a JPEG or PNG file. Pillow never applies one, so models have seen
// a file's own numbers. WebKit always applies one, even when it is told not to.

/** Profiles come before the pixels, and so within this much of a file's start. */
const HEAD_BYTES = 2 ** 20;

type Range = [start: number, end: number];

const textAt = (head: DataView, start: number, length: number) =>
  String.fromCharCode(...new Uint8Array(head.buffer.slice(start, start + length)));

/** A JPEG segment is a marker, and then its length and contents. */
function profilesOfJpeg(head: DataView): Range[] {
  const [APP2, START_OF_SCAN] = [0xffe2, 0xffda];
  const found: Range[] = [];
  for (let at = 2; at + 4 <= head.byteLength && head.getUint16(at) !== START_OF_SCAN; ) {
    const end = at + 2 + head.getUint16(at + 2);
    if (head.getUint16(at) === APP2 && textAt(head, at + 4, 11) === "ICC_PROFILE") {
      found.push([at, end]);
    }
    at = end;
  }
  return found;
}

/** A PNG chunk is its length, its type, its contents and a checksum. */
function profilesOfPng(head: DataView): Range[] {
  const found: Range[] = [];
  for (let at = 8; at + 8 <= head.byteLength && textAt(head, at + 4, 4) !== "IDAT"; ) {
    const end = at + 12 + head.getUint32(at);
    if (["iCCP", "cICP", "gAMA", "cHRM"].includes(textAt(head, at + 4, 4))) found.push([at, end]);
    at = end;
  }
  return found;
}

/** The file without its profile. One of another format stays as it is. */
export async function withoutColorProfile(file: Blob): Promise<Blob> {
  const head = new DataView(await file.slice(0, HEAD_BYTES).arrayBuffer());
  let profiles: Range[] = [];
  if (textAt(head, 0, 2) === "\xff\xd8") profiles = profilesOfJpeg(head);
  if (textAt(head, 0, 4) === "\x89PNG") profiles = profilesOfPng(head);
  if (profiles.length === 0) return file;
  const starts = [0, ...profiles.map(([, end]) => end)];
  const parts = starts.map((start, i) => file.slice(start, profiles[i]?.[0]));
  return new Blob(parts, { type: file.type });
}
