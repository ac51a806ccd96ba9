// Gets sound from a file or a microphone, with the browser's own decoders.

import { SAMPLE_RATE } from "./spans.ts";

/** A recording, as the visitor knows it and as Whisper takes it. */
export interface Sound {
  name: string;
  file: Blob;
  samples: Float32Array;
}

/** Decodes the sound of an audio or video file, and mixes its channels into one. */
export async function decode(file: Blob, name: string): Promise<Sound> {
  let audio: AudioBuffer;
  try {
    // A context resamples what it decodes to its own rate.
    const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
    audio = await context.decodeAudioData(await file.arrayBuffer());
  } catch {
    const advice = "Try a WAV, MP3, M4A, Ogg, FLAC or WebM file";
    throw new Error(`This browser finds no sound that it can read in “${name}”. ${advice}.`);
  }
  const { length, numberOfChannels } = audio;
  const samples = new Float32Array(length);
  for (let channel = 0; channel < numberOfChannels; channel++) {
    const data = audio.getChannelData(channel);
    for (let i = 0; i < length; i++) samples[i]! += data[i]! / numberOfChannels;
  }
  return { name, file, samples };
}

/** Why a microphone did not open, by the name of the browser's error. */
const REFUSALS: Record<string, string> = {
  NotAllowedError: "This page may not use the microphone. Allow it in the site’s settings",
  NotFoundError: "No microphone was found. Connect one",
  // A page that is not served securely has no `mediaDevices`.
  TypeError: "This browser offers a microphone only to secure pages. Open the page by HTTPS",
};

async function openMicrophone(): Promise<MediaStream> {
  try {
    // Whisper was trained on sound as it comes, and the filters for calls distort it.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: true };
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    const other = "The microphone did not start. Close other programs that use it";
    throw new Error(`${REFUSALS[(error as Error).name] ?? other}, or choose a file instead.`);
  }
}

/** A recording that is being made. */
export interface Recording {
  /** The loudest of the latest samples, from 0 to 1. */
  level(): number;
  finish(): void;
  /** Settles after `finish`, or when the microphone is unplugged. */
  file: Promise<Blob>;
}

function recordFrom(stream: MediaStream, onEnd: () => void): Recording {
  const recorder = new MediaRecorder(stream);
  recorder.start();

  const context = new AudioContext();
  const analyser = context.createAnalyser();
  context.createMediaStreamSource(stream).connect(analyser);
  const latest = new Float32Array(analyser.fftSize);
  function level() {
    analyser.getFloatTimeDomainData(latest);
    return latest.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  }

  const file = new Promise<Blob>((resolve) => {
    recorder.ondataavailable = ({ data }) => {
      onEnd();
      context.close();
      resolve(data);
    };
  });
  return { level, finish: () => recorder.stop(), file };
}

/** Starts to record. The microphone is closed when the recording ends or fails, or `signal` is aborted. */
export async function record(signal: AbortSignal): Promise<Recording> {
  const stream = await openMicrophone();
  function close() {
    for (const track of stream.getTracks()) track.stop();
  }
  try {
    signal.throwIfAborted();
    const recording = recordFrom(stream, close);
    signal.addEventListener("abort", recording.finish);
    return recording;
  } catch (cause) {
    close();
    throw new Error("This browser could not record. Choose a file instead.", { cause });
  }
}
