// What this browser remembers between visits.

import { useLayoutEffect, useState } from "preact/hooks";

const PREFIX = "heddle-demo/";

/** The value kept under a key. It is `fallback` if there is none of its type, or storage is blocked. */
export function recall<T>(key: string, fallback: T): T {
  try {
    const value = JSON.parse(localStorage.getItem(PREFIX + key) ?? "null");
    return value?.constructor === fallback?.constructor ? (value ?? fallback) : fallback;
  } catch {
    return fallback;
  }
}

/** Keeps a JSON value, or forgets the key for `undefined`. Gives false if storage is blocked or full. */
export function keep(key: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/**
 * `useState` for what the visitor typed: any JSON value, which is still there after a reload. If the
 * browser cannot keep it, the visitor is asked before the page is left.
 *
 * @example const [query, setQuery] = useKept("search/query", "");
 */
export function useKept<T>(key: string, initial: T) {
  const [untouched] = useState(initial);
  const [value, setValue] = useState(() => recall(key, initial));
  useLayoutEffect(() => {
    const typed = value === untouched ? undefined : value;
    if (keep(key, typed) || typed === undefined) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [key, value, untouched]);
  return [value, setValue] as const;
}
