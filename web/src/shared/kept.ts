// What this browser remembers between visits.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";

const PREFIX = "heddle-demo/";

/** All tabs share `localStorage`. Each has its own `sessionStorage`, which lasts through a reload. */
type Store = "localStorage" | "sessionStorage";

/** The value kept under a key. It is `fallback` if there is none of its type, or storage is blocked. */
export function recall<T>(key: string, fallback: T, store: Store = "localStorage"): T {
  try {
    const value = JSON.parse(window[store].getItem(PREFIX + key) ?? "null");
    return value?.constructor === fallback?.constructor ? (value ?? fallback) : fallback;
  } catch {
    return fallback;
  }
}

/** Keeps a JSON value. Gives false if storage is blocked or full. */
export function keep(key: string, value: unknown, store: Store = "localStorage"): boolean {
  try {
    window[store].setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** A value, and whether it was read from either store or has been edited since. */
interface Kept<T> {
  value: T;
  origin: "any tab" | "this tab" | "edit";
}

/**
 * `useState` for what the visitor typed: any JSON value, which is still there after a reload. If the
 * browser cannot keep it, the visitor is asked before the page is left.
 *
 * A tab shows what was last typed in any tab, until the visitor changes the value in it. From then
 * on it has its own, which no other tab can replace.
 *
 * @example const [query, setQuery] = useKept("search/query", "");
 */
export function useKept<T>(key: string, initial: T) {
  const [{ value, origin }, setState] = useState((): Kept<T> => {
    // A tab's value is stored in a list, so that having none differs from every value.
    const [own] = recall<T[]>(key, [], "sessionStorage");
    if (own !== undefined) return { value: own, origin: "this tab" };
    return { value: recall(key, initial), origin: "any tab" };
  });

  useEffect(() => {
    function follow(event: StorageEvent) {
      if (event.key !== PREFIX + key) return;
      setState((now) =>
        now.origin === "any tab" ? { ...now, value: recall(key, now.value) } : now,
      );
    }
    addEventListener("storage", follow);
    return () => removeEventListener("storage", follow);
  }, [key]);

  useLayoutEffect(() => {
    if (origin !== "edit") return;
    const results = [keep(key, [value], "sessionStorage"), keep(key, value)];
    if (!results.includes(false)) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [key, value, origin]);

  const setValue = (next: T | ((current: T) => T)) =>
    setState((now) => ({
      value: next instanceof Function ? next(now.value) : next,
      origin: "edit",
    }));
  return [value, setValue] as const;
}
