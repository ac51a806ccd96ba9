// Damages files that are a length, a header of text, and elements, as safetensors and .npy are.

const NUMBERS = "0 1 2 7 -1 1.5 1e3 1e400 2147483648 4294967296 9007199254740993 00 3L".split(" ");
const WORDS = [
  ...["null", "true", "True", "False", "[]", "{}", "()", '""', "[[1]]", ",", " ", "\xff", "\0"],
  ...['"F32"', '"I64"', '"BOOL"', '"F4"', '"__proto__"', '"__metadata__"', '"constructor"'],
  ...["'>f4'", "'<i8'", "'|b1'", "'>u2'", "'<c8'", "'|O'", "'=f8'", "'shape': (1,),"],
  // No conversion to a string or a number works on these.
  ...['{"toString":1}', '[{"constructor":{"name":{"toString":1}}}]'],
];
const PARTS = [
  /\d+/g,
  /\d+/g,
  /"[^"]*"|'[^']*'|\w+/g,
  /\[[^[\]]*\]|\{[^{}]*\}|\(.*\)/g,
  /^.*/g,
  /./g,
];

/** Replaces, repeats or drops a number, a word, a list or a character. */
export function damageText(text, random) {
  const part = random.pick([...text.matchAll(random.pick(PARTS))]);
  if (!part) return text;
  const [old] = part;
  const other = random.pick(/^\d/.test(old) && random.chance(0.8) ? NUMBERS : WORDS);
  const replacement = random.pick([other, other, other, "", `${old},`.repeat(20) + old]);
  return text.slice(0, part.index) + replacement + text.slice(part.index + old.length);
}

function damageBytes(file, random) {
  const at = random.integer(0, random.chance() ? 12 : file.length);
  const [before, byte] = [file.subarray(0, at), Buffer.of(random.integer(0, 255))];
  const after = random.pick([[], [byte, file.subarray(at)], [byte, file.subarray(at + 1)]]);
  return Buffer.concat([before, ...after]);
}

/** The header's length is a little-endian number of `width` bytes at `offset`. */
export function damageFile(bytes, { offset, width }, random) {
  const file = Buffer.from(bytes);
  if (random.chance(0.2)) return damageBytes(file, random);
  const start = offset + width;
  const end = start + file.readUInt16LE(offset);
  let header = file.toString("latin1", start, end);
  do header = damageText(header, random);
  while (random.chance(0.3) && header.length < 2000);
  file.writeUInt16LE(header.length % 2 ** 16, offset);
  return Buffer.concat([
    file.subarray(0, start),
    Buffer.from(header, "latin1"),
    file.subarray(end),
  ]);
}
