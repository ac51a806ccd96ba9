// The parts of the page that show sound and words.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Recording, Sound } from "./sound.ts";
import type { Line } from "./worker.ts";

const METER_BARS = 96;
const METER_MS = 80;

const names = new Intl.DisplayNames("en", { type: "language" });

/** The name of a language, by its code. */
export const languageName = (code: string) => names.of(code) ?? code;

/** Seconds as a clock shows them, such as "1:05". */
export function clock(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

/** The time of a recording and its latest levels, which show that the microphone hears. */
export function Meter({ recording }: { recording: Recording }) {
  const [began] = useState(() => performance.now());
  const [levels, setLevels] = useState<number[]>(Array(METER_BARS).fill(0));
  useEffect(() => {
    const advance = () => setLevels((earlier) => [...earlier.slice(1), recording.level()]);
    const timer = setInterval(advance, METER_MS);
    return () => clearInterval(timer);
  }, [recording]);
  return (
    <div class="meter">
      <span role="timer" aria-label="Recorded">
        {clock((performance.now() - began) / 1000)}
      </span>
      <div aria-hidden="true">
        {levels.map((level, at) => (
          <i key={at} style={{ height: `${100 * Math.sqrt(level)}%` }} />
        ))}
      </div>
    </div>
  );
}

interface LanguageProps {
  codes: string[];
  /** Empty to detect it. */
  value: string;
  onChange(code: string): void;
}

/** The choice among a model's languages. */
export function LanguageChoice({ codes, value, onChange }: LanguageProps) {
  const sorted = codes.toSorted((a, b) => languageName(a).localeCompare(languageName(b)));
  return (
    <select
      aria-label="Language"
      value={value}
      disabled={codes.length === 0}
      onChange={({ currentTarget }) => onChange(currentTarget.value)}
    >
      <option value="">Detect the language</option>
      {sorted.map((code) => (
        <option key={code} value={code}>
          {languageName(code)}
        </option>
      ))}
    </select>
  );
}

interface LinesProps {
  lines: Line[];
  language: string | undefined;
  /** What the lines were heard in, unless the page has been reloaded since. */
  sound: Sound | undefined;
  isGrowing: boolean;
}

/** A transcript under its recording. A line's time plays the recording from there. */
export function Lines({ lines, language, sound, isGrowing }: LinesProps) {
  const player = useRef<HTMLAudioElement>(null);
  const [url, setUrl] = useState<string>();
  const [playing, setPlaying] = useState<number>();
  useEffect(() => {
    const made = sound && URL.createObjectURL(sound.file);
    setUrl(made);
    setPlaying(undefined);
    return () => made && URL.revokeObjectURL(made);
  }, [sound]);

  function play(start: number) {
    player.current!.currentTime = start;
    // A pause that comes before the sound has begun rejects this.
    player.current!.play().catch(() => {});
  }

  // A player rounds the time that it is set to.
  const current = lines.findLastIndex(({ start }) => start <= (playing ?? -1) + 0.01);
  return (
    <>
      {url && (
        // biome-ignore lint/a11y/useMediaCaption: the lines below are its captions
        <audio
          ref={player}
          src={url}
          controls
          aria-label="Recording"
          onTimeUpdate={({ currentTarget }) => setPlaying(currentTarget.currentTime)}
        />
      )}
      <div class="lines" role="log" aria-label="Words" aria-busy={isGrowing} hidden={!lines.length}>
        <ol>
          {lines.map(({ start, text }, at) => (
            <li key={at} aria-current={at === current}>
              <button
                type="button"
                class="link"
                aria-label={`Play from ${clock(start)}`}
                disabled={!url}
                onClick={() => play(start)}
              >
                {clock(start)}
              </button>
              <p lang={language} dir="auto">
                {text}
              </p>
            </li>
          ))}
        </ol>
      </div>
    </>
  );
}
