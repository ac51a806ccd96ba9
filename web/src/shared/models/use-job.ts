// Work that needs a page's model.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../task.ts";

/**
 * Runs `work` for the last request, as soon as the model is loaded. If the model or its device changes
 * meanwhile, the work is stopped, and begins again when the new one is ready.
 */
export function useJob<Request>(
  facts: unknown,
  work: (request: Request, signal: AbortSignal) => Promise<void>,
) {
  const [state, setState] = useState<{ request?: Request; failure?: string }>({});
  const latest = useRef(work);
  latest.current = work;
  const running = useRef<AbortController | undefined>(undefined);

  // An ordinary effect could abort the work after the worker has freed its model, and made it fail.
  useLayoutEffect(() => {
    if (state.request === undefined || !facts) return;
    const controller = new AbortController();
    const { signal } = controller;
    running.current = controller;
    latest.current(state.request, signal).then(
      () => signal.aborted || setState({}),
      (error) => signal.aborted || setState({ failure: messageOf(error) }),
    );
    return () => controller.abort();
  }, [state, facts]);

  function replace(next: typeof state) {
    running.current?.abort();
    setState(next);
  }
  return { ...state, start: (request: Request) => replace({ request }), stop: () => replace({}) };
}
