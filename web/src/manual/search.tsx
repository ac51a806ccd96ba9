// Searches the manual and the reference, with the index that Pagefind wrote for them.

import { X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import "./search.css";

/** The part of Pagefind's module that is used here. */
interface Pagefind {
  search(query: string): Promise<{ results: { data(): Promise<Found> }[] }>;
}

interface Found {
  meta: { title: string; book: string };
  /** The sections of the page that match. An excerpt is escaped text, with `<mark>` elements. */
  sub_results: { title: string; url: string; excerpt: string; locations: number[] }[];
}

const MOST_PAGES = 10;

async function search(query: string) {
  // This script is in assets/.
  const module = new URL(/* @vite-ignore */ "../pagefind/pagefind.js", import.meta.url);
  const pagefind: Pagefind = await import(/* @vite-ignore */ module.href);
  const { results } = await pagefind.search(query);
  const pages = await Promise.all(results.slice(0, MOST_PAGES).map((result) => result.data()));
  return pages.map(({ meta, sub_results }) => {
    const best = sub_results.reduce((a, b) => (b.locations.length > a.locations.length ? b : a));
    const title = best.title === meta.title ? meta.title : `${meta.title} › ${best.title}`;
    return { ...best, title, book: meta.book };
  });
}

type Matches = Awaited<ReturnType<typeof search>>;

/** A dialog that `opener` and the key "/" open. */
export function SearchDialog({ opener }: { opener: Element }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [query, setQuery] = useState("");
  const [{ matches, status }, setAnswer] = useState({ matches: [] as Matches, status: "" });
  const close = () => dialog.current?.close();

  useEffect(() => {
    opener.addEventListener("click", () => dialog.current?.showModal());
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || dialog.current?.open) return;
      event.preventDefault();
      dialog.current?.showModal();
    });
  }, [opener]);

  useEffect(() => {
    let isCurrent = true;
    const show = (matches: Matches, status = "") => isCurrent && setAnswer({ matches, status });
    if (query.trim() === "") show([]);
    else {
      search(query).then(
        (found) => show(found, found.length === 0 ? `No page has “${query}”.` : ""),
        () => show([], "The search index did not load. Reload the page to try again."),
      );
    }
    return () => {
      isCurrent = false;
    };
  }, [query]);

  return (
    <dialog ref={dialog} class="search" aria-label="Search" closedby="any">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          dialog.current?.querySelector("a")?.click();
        }}
      >
        <input
          type="text"
          enterkeyhint="search"
          aria-label="Search the manual and the reference"
          placeholder="Search the manual and the reference"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
        <button type="button" aria-label="Close" onClick={close}>
          <X />
        </button>
      </form>
      <p role="status" class="muted">
        {status}
      </p>
      <ol>
        {matches.map(({ url, title, book, excerpt }) => (
          <li key={url}>
            <a href={url} onClick={close}>
              <strong>{title}</strong>
              <small>{book}</small>
              <span class="muted" dangerouslySetInnerHTML={{ __html: excerpt }} />
            </a>
          </li>
        ))}
      </ol>
    </dialog>
  );
}
