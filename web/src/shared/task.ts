// Slow work that a page starts, shows, and may cancel.

import { useCallback, useRef, useState } from "preact/hooks";

/** An error as a sentence. */
export function messageOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^[a-z]+ /, (word) => word[0]!.toUpperCase() + word.slice(1));
}

/** One piece of work at a time. */
export interface Task {
  isBusy: boolean;
  /** Whether the last work was cancelled. */
  isCancelled?: boolean;
  /** Why the last work failed. */
  failure?: string | undefined;
  /**
   * Cancels any earlier work, and does this. What it returns is called only if it was not cancelled
   * meanwhile, so that is the place to show a result.
   */
  start(work: (signal: AbortSignal) => Promise<(() => void) | undefined>): Promise<void>;
  cancel(): void;
}

/** A task, whose component is drawn again as it starts and ends. */
export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, "start" | "cancel">>({ isBusy: false });
  const running = useRef<AbortController | undefined>(undefined);

  const cancel = useCallback(() => {
    running.current?.abort();
    setState(({ isBusy }) => ({ isBusy: false, isCancelled: isBusy }));
  }, []);

  const start = useCallback<Task["start"]>(async (work) => {
    running.current?.abort();
    running.current = new AbortController();
    const { signal } = running.current;
    setState({ isBusy: true });
    try {
      const show = await work(signal);
      if (signal.aborted) return;
      show?.();
      setState({ isBusy: false });
    } catch (error) {
      if (!signal.aborted) setState({ isBusy: false, failure: messageOf(error) });
    }
  }, []);

  return { ...state, start, cancel };
}
