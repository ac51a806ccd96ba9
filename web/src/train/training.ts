// A training as the page sees it: its reports, how it ended, and which network is in use.

import { proxy, type Remote } from "comlink";
import { useRef, useState } from "preact/hooks";
import { count, percent } from "../shared/format.ts";
import type { Device } from "../shared/serve.ts";
import { useTask } from "../shared/task.ts";
import type { Api, Outcome, Report } from "./worker.ts";

/** What the visitor is told once a training has ended. `stop` says how it was stopped, if it was. */
function summaryOf(outcome: Outcome | undefined, stop: string, hadNetwork: boolean): string {
  const earlier = hadNetwork ? " The earlier network is still in use." : "";
  if (!outcome) return `${stop} before the first step.${earlier}`;
  const { step, steps, accuracy } = outcome.last;
  const score = `${percent(accuracy)} of the held-out digits`;
  if (step === steps) return `Finished. The network reads ${score} correctly.`;
  const stopped = `${stop} at step ${count(step)} of ${count(steps)}`;
  return outcome.isKept
    ? `${stopped}. The network reads ${score} correctly.`
    : `${stopped}, with ${percent(accuracy)} correct.${earlier}`;
}

/** Trains networks in the worker, one at a time. */
export function useTraining(api: Remote<Api> | undefined) {
  /** The reports of the network in use, and those of the one that is learning. */
  const [trained, setTrained] = useState<Report[]>();
  const [live, setLive] = useState<Report[]>([]);
  const [summary, setSummary] = useState<string>();
  const [isStopping, setStopping] = useState(false);
  // A stopped training still has a result, so it is not cancelled as other tasks are.
  const stopper = useRef<AbortController | undefined>(undefined);
  const { start, isBusy, failure } = useTask();

  const train = (device: Device) =>
    start(async () => {
      stopper.current = new AbortController();
      const { signal } = stopper.current;
      setLive([]);
      setSummary(undefined);
      setStopping(false);
      const all: Report[] = [];
      // Reports can come faster than frames.
      let frame = 0;
      const onReport = (report: Report) => {
        all.push(report);
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(() => setLive([...all]));
      };
      const outcome = await api!.train(device, proxy(onReport), signal);
      return () => {
        setSummary(summaryOf(outcome, signal.reason, Boolean(trained)));
        if (!outcome?.isKept) return;
        setTrained([...all.filter(({ step }) => step < outcome.last.step), outcome.last]);
      };
    });

  /** Stops the training, if there is one. `how` opens the sentence that says so. */
  function stop(how: string) {
    stopper.current?.abort(how);
    setStopping(true);
  }

  return {
    /** Those of the training under way, or else of the network in use. */
    reports: isBusy ? live : trained,
    /** The last report of the network in use. */
    network: (trained ?? (isBusy ? live : undefined))?.at(-1),
    /** Whether the network in use has stopped learning. */
    isSettled: Boolean(trained),
    summary,
    isBusy,
    isStopping,
    failure,
    train,
    stop,
  };
}
