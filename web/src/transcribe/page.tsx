// Speech to text.

import { proxy } from "comlink";
import { Check, FileAudio, Mic, Square } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { Action, Bar, Notice, Panel, Stats } from "../shared/controls.tsx";
import { rounded } from "../shared/format.ts";
import { useKept } from "../shared/kept.ts";
import { ModelPanel, Waiting } from "../shared/models/panel.tsx";
import { useJob } from "../shared/models/use-job.ts";
import { useModelPage } from "../shared/models/use-page.tsx";
import { save } from "../shared/save.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { NEEDS, WHISPER } from "./model.ts";
import { clock, LanguageChoice, Lines, languageName, Meter } from "./parts.tsx";
import { decode, type Recording, record, type Sound } from "./sound.ts";
import { SAMPLE_RATE } from "./spans.ts";
import type { Api, Transcript } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

/** A transcript, with the name and the seconds of its recording. */
type Result = Partial<Transcript> & { name: string; seconds: number; isWhole: boolean };

const NO_RESULT: Result = { name: "", seconds: 0, isWhole: false };

/** The result of a sound, before any of it has been heard. */
function unheard({ name, samples }: Sound): Result {
  return { name, seconds: samples.length / SAMPLE_RATE, isWhole: false };
}

/** How far the work on a recording has come. */
function statusOf(result: Result, isWorking: boolean): string {
  const { lines = [], done = 0, seconds, language, isWhole } = result;
  const place = `${clock(done)} of ${clock(seconds)}`;
  if (isWorking) return `Transcribing, ${place}`;
  if (!isWhole) return `Stopped at ${place}`;
  return lines.length > 0
    ? `${clock(seconds)} of ${languageName(language!)}`
    : "No speech was heard";
}

function Figures({ result: { tokensPerSecond, done, ms } }: { result: Result }) {
  const figures = {
    "Tokens a second": tokensPerSecond ? rounded(tokensPerSecond) : undefined,
    "Times real time": tokensPerSecond && done && ms ? rounded((1000 * done) / ms) : undefined,
  };
  return <Stats of={figures} />;
}

function Transcribe() {
  const { api, model, bar } = useModelPage<Api>(Script, WHISPER, NEEDS);
  const [preferred, setPreferred] = useKept("transcribe/language", "");
  const [result, setResult] = useKept("transcribe/result", NO_RESULT);
  const [sound, setSound] = useState<Sound>();
  const [recording, setRecording] = useState<Recording>();
  /** The model that made the result, whose figures these are. */
  const [measured, setMeasured] = useState<unknown>();
  const picker = useRef<HTMLInputElement>(null);
  const input = useTask();
  const { facts } = model;
  const languages = facts?.languages ?? [];
  const language = languages.includes(preferred) ? preferred : "";

  const job = useJob<Sound>(facts, async (heard, signal) => {
    let hasEnded = false;
    function show(transcript: Partial<Transcript>, isWhole = false) {
      // The last update may still be on its way when the whole transcript arrives.
      if (!signal.aborted && !hasEnded) setResult({ ...unheard(heard), ...transcript, isWhole });
      hasEnded ||= isWhole;
    }
    show({});
    setMeasured(facts);
    show(await api!.transcribe(heard.samples, language || undefined, proxy(show), signal), true);
  });

  function take(next: Sound) {
    setSound(next);
    setResult(unheard(next));
    job.start(next);
  }

  const open = (file: File) =>
    input.start(async () => {
      const next = await decode(file, file.name);
      return () => take(next);
    });

  const listen = () =>
    input.start(async (signal) => {
      const started = await record(signal);
      setRecording(started);
      const file = await started.file;
      setRecording((current) => (current === started ? undefined : current));
      const next = await decode(file, "Recording").catch(() => {
        throw new Error("The recording was too short. Press Record, speak, and then press Finish.");
      });
      return () => take(next);
    });

  function chooseLanguage(next: string) {
    setPreferred(next);
    if (sound) job.start(sound);
  }

  function clear() {
    job.stop();
    setSound(undefined);
    setResult(NO_RESULT);
  }

  function drop(event: DragEvent) {
    event.preventDefault();
    const [file] = event.dataTransfer!.files;
    if (file && !recording) open(file);
  }

  const { name, lines = [], done = 0, seconds } = result;
  const isWorking = Boolean(job.request && facts);
  const isWaiting = Boolean(job.request && !facts);
  const text = lines.map((line) => `${line.text}\n`).join("");
  const actions = (
    <>
      <Action
        isEnabled={text !== ""}
        onClick={() => save(`${name.replace(/\.\w+$/, "")}.txt`, text)}
      >
        Save as text
      </Action>
      <Action isEnabled={name !== ""} onClick={clear}>
        Clear
      </Action>
    </>
  );
  return (
    <Demo name="transcribe" code={code} bar={bar}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a button opens files too */}
      <div class="columns with-model" onDragOver={(event) => event.preventDefault()} onDrop={drop}>
        <ModelPanel model={model}>
          <Figures result={measured === facts ? result : NO_RESULT} />
        </ModelPanel>
        <Panel title="Transcript" class="speech" actions={actions}>
          <div class="row inputs">
            <button type="button" class="primary" onClick={recording?.finish ?? listen}>
              {recording ? <Check /> : <Mic />}
              {recording ? "Finish" : "Record"}
            </button>
            <Action isEnabled={!recording} onClick={() => picker.current!.click()}>
              <FileAudio /> Choose a file
            </Action>
            <input
              ref={picker}
              type="file"
              aria-label="Sound file"
              accept="audio/*,video/*"
              hidden
              onChange={({ currentTarget }) => {
                const [file] = currentTarget.files!;
                if (file) open(file);
                currentTarget.value = "";
              }}
            />
            <LanguageChoice codes={languages} value={language} onChange={chooseLanguage} />
          </div>
          {recording && <Meter recording={recording} />}
          {input.isBusy && !recording && <p class="muted">Opening the sound…</p>}
          <Notice>{input.failure ?? job.failure}</Notice>
          {name ? (
            <div class="heard">
              <div class="stack tight">
                <h3>{name}</h3>
                {!isWaiting && <p class="muted status">{statusOf(result, isWorking)}</p>}
                {isWorking && <Bar fraction={done / seconds} />}
              </div>
              {sound && (
                <button type="button" onClick={job.request ? job.stop : () => job.start(sound)}>
                  {job.request && <Square />}
                  {job.request ? "Stop" : "Transcribe again"}
                </button>
              )}
            </div>
          ) : (
            <div class="empty">
              <p>
                {recording
                  ? "Speak, and then press Finish."
                  : "Record yourself, or drop an audio or video file here. The words appear as they are heard."}
              </p>
            </div>
          )}
          {isWaiting && <Waiting model={model} />}
          <Lines lines={lines} language={result.language} sound={sound} isGrowing={isWorking} />
        </Panel>
      </div>
    </Demo>
  );
}

mount(<Transcribe />, "transcribe");
