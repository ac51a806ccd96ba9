// The examples as text. Each keeps the visitor's edits, so choosing another loses nothing.

import { useState } from "preact/hooks";
import { useKept } from "../shared/kept.ts";
import { PRESETS, type Preset } from "./parts.ts";

const MOST_COLUMNS = 40;

/** JSON in which the short objects and arrays take one line each. */
function print(structure: unknown): string {
  const json = JSON.stringify(structure, null, 2);
  return json.replace(/[{[][^{}[\]]*[}\]]/g, (innermost) => {
    const line = innermost.replace(/\n */g, " ");
    return line.length <= MOST_COLUMNS ? line : innermost;
  });
}

/** The example that is shown, and its text. */
export function useExamples() {
  const [chosen, choose] = useKept<Preset>("dynamic/example", "Branch");
  const [edits, setEdits] = useKept<Partial<Record<Preset, string>>>("dynamic/edits", {});
  /** The edits that Reset took away. */
  const [discarded, setDiscarded] = useState<typeof edits>({});
  const example = chosen in PRESETS ? chosen : "Branch";
  const original = print(PRESETS[example]);
  const text = edits[example] ?? original;

  function edit(next: string, lost?: string) {
    setEdits({ ...edits, [example]: next === original ? undefined : next });
    setDiscarded({ ...discarded, [example]: lost });
  }
  const lost = discarded[example];
  return {
    example,
    choose,
    text,
    edit,
    isEdited: text !== original,
    reset: () => edit(original, text),
    undo: lost === undefined ? undefined : () => edit(lost),
  };
}
