// Cuts a text into the passages that are ranked: its sentences, headings and list items.

const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });

/** A pattern for a text whose last word is one of these, with a full stop. */
const endsWith = (words: string) => new RegExp(`(?:^|[\\s(“"'/–—-])(?:${words})\\.$`, "u");

/** Abbreviations that stand before something, and so never end a sentence. */
const LEADS_ON = endsWith(
  "Mrs?|Ms|Mx|Prof|Rev|Fr|Hon|Gov|Sen|Rep|Pres|Gen|Col|Maj|Capt|Lt|Sgt|Mt|vs?|[Cc]f|[Ee]\\.g|[Ii]\\.e|approx",
);
/** Abbreviations that may end one: initials, "U.S.", "Ph.D.", "p.m.", "Elm Dr.", "Inc." */
const MAY_END = endsWith(
  "\\p{Lu}|(?:\\p{L}{1,2}\\.)+\\p{L}|Dr|St|Ave|Jr|Sr|Inc|Ltd|Co|Corp|Dept|Univ|etc|al",
);
/** Abbreviations that stand before a number, as in "Fig. 3" and "Jan. 5". */
const BEFORE_NUMBER = endsWith(
  "No|Fig|Eq|Vol|Ch|Sec|Art|pp?|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec",
);
/** Words that have a capital only at the start of a sentence. */
const OPENER =
  /^[(“"']?(?:The|An?|I|It|Its|He|She|We|They|You|His|Her|Our|Their|My|Your|This|That|These|Those|There|Then|But|And|So|If|In|On|At|As|For|When|What|Why|How|Who|After|Before|However|Most|Many|Some|No|Now|Please)[ ,’']/;

/** The start of a list item, a table's row, or a Markdown heading. */
const MARKER = /^(?:[-*+•◦–—]|#{1,6}|\|)\s/;
/** The start of a numbered item. A sentence that ends in a number can be wrapped to look the same. */
const NUMBER = /^(?:\d+[.)]|\(?[a-z]\))\s/;
/** No text is wrapped narrower than this. */
const LEAST_WIDTH = 30;

/** As much of a sentence as the model reads and the page shows. A longer one is cut at a space. */
const READABLE = /\S.{0,599}(?=\s|$)|\S{600}/gu;

/** Whether the full stop that ends `text` is an abbreviation's, and its sentence goes on in `next`. */
function goesOn(text: string, next: string): boolean {
  const end = text.slice(-20);
  if (LEADS_ON.test(end)) return true;
  if (/^\d/.test(next) && BEFORE_NUMBER.test(end)) return true;
  return MAY_END.test(end) && !OPENER.test(next);
}

/** Joins each piece to the one before it where `continues` says so. */
function join(pieces: string[], continues: (before: string, next: string) => boolean): string[] {
  const groups: string[][] = [];
  for (const [index, piece] of pieces.entries()) {
    if (index > 0 && continues(pieces[index - 1]!, piece)) groups.at(-1)!.push(piece);
    else groups.push([piece]);
  }
  // A line that was broken after a hyphen had no space there.
  return groups.map((group) =>
    group
      .join("\n")
      .replace(/(?<=\p{L}-)\n/gu, "")
      .replaceAll("\n", " "),
  );
}

/** The lines of a block without blank lines, with those that were wrapped joined again. */
function unwrap(block: string): string[] {
  const lines = block.split("\n").map((line) => line.trim());
  const width = lines.reduce((most, line) => Math.max(most, line.length), LEAST_WIDTH);
  const isProse = /[.!?…:][)”’"']*$/.test(lines.at(-1)!);
  const isNumbered = lines.filter((line) => NUMBER.test(line)).length > 1;
  return join(lines, (line, next) => {
    if (isNumbered && NUMBER.test(next)) return false;
    if (MARKER.test(next) || /^[#|]/.test(line) || !/\p{L}|\d/u.test(next)) return false;
    const isFull = line.length + next.search(/\s|$/) >= 0.8 * width;
    if (/[.!?][)”’"']*$/.test(line))
      return goesOn(line, next) && (isFull || !/^\p{Lu}/u.test(next));
    // A short line before a capital is a heading, or an item of a list without bullets.
    if (/^\p{Ll}/u.test(next) || line.endsWith(",")) return isProse || isFull;
    return isProse && isFull;
  });
}

/** The sentences of a line. The browser's segmenter ends one at every abbreviation before a capital. */
function sentencesOf(line: string): string[] {
  const pieces = Array.from(segmenter.segment(line), ({ segment }) => segment.trim());
  // The number of a list's item is no sentence either.
  return join(
    pieces,
    (piece, next) => goesOn(piece, next) || (piece === pieces[0] && /^\d+\.$/.test(piece)),
  );
}

/** The passages of an English text, in order and without repeats. */
export function passagesOf(text: string): Set<string> {
  const blocks = text
    .replace(/\r\n?/g, "\n")
    .replace(/^(?:> ?)+/gm, "")
    .trim()
    .split(/\n\s*\n/);
  const passages = blocks
    .flatMap(unwrap)
    .flatMap(sentencesOf)
    .flatMap((sentence) => sentence.match(READABLE) ?? []);
  return new Set(passages.filter((passage) => /\p{L}|\d/u.test(passage)));
}
