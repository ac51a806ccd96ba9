// Works out where a response was asked for. A `Response` shows only the URL at which it ended, and a
// hub redirects each file to a place that has none of the file's neighbours.

/** How long the host may take to list a finished request among its resource timings. */
const [POLLS, POLL_MS] = [20, 10];

const withoutQuery = (url: string) => url.replace(/[?#].*/s, "");
const listedUrls = () => performance.getEntriesByType("resource").map(({ name }) => name);

/** Whether `holds` is true, or becomes so in a moment. */
async function soon(holds: () => boolean): Promise<boolean> {
  for (let i = 0; i < POLLS && !holds(); i++) await new Promise((go) => setTimeout(go, POLL_MS));
  return holds();
}

/** The file name, as in a URL, that a store is told to give. Another origin hides the header. */
function statedName({ url, headers }: Response): string | undefined {
  const disposition =
    new URL(url).searchParams.get("response-content-disposition") ??
    headers.get("content-disposition");
  const [, name] = /filename="?([^";]+)/.exec(disposition ?? "") ?? [];
  return name && encodeURI(name);
}

/**
 * The host's resource timings list the first URL of each request. This asks again for those that end
 * in `ending`, and gives the one that leads to `target`. Two folders may hold the same model with
 * different weights, so there is no answer if several lead there, or if the list may lack one.
 */
async function findInTimeline(target: string, ending: string, signal: AbortSignal) {
  const asked = new Set<string>();
  const unasked = () =>
    listedUrls().find((url) => withoutQuery(url).endsWith(ending) && !asked.has(url));
  const folders = new Set<string>();
  await soon(() => unasked() !== undefined);
  for (let url = unasked(); url !== undefined; url = unasked()) {
    asked.add(url);
    const count = () => listedUrls().filter((each) => each === url).length;
    const before = count();
    const answer = await fetch(url, { method: "HEAD", signal }).catch(() => undefined);
    // A server that is busy or failing does not tell where the URL leads.
    if (!answer || answer.status >= 429) return undefined;
    // Once this request is listed, the earlier ones are too. A full list takes no more.
    if (!(await soon(() => count() > before))) return undefined;
    if (withoutQuery(answer.url) === withoutQuery(target)) folders.add(new URL(".", url).href);
  }
  return folders.size === 1 ? [...folders][0] : undefined;
}

/** A URL in the folder that a redirected response's file belongs to, if that can be known. */
export async function originalLocation(
  response: Response,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { url } = response;
  // Hugging Face serves small files from a cache, with the first path as a key of the query.
  const { origin, pathname, searchParams } = new URL(url);
  const firstPath = [...searchParams.keys()].find((key) => key.startsWith("/"));
  if (firstPath && pathname.startsWith("/api/resolve-cache/")) return origin + firstPath;

  // A store names a file by a hash. A file that has kept its name lies among its neighbours.
  const [name, segment] = [statedName(response), pathname.replace(/.*\//, "")];
  if (name ? name === segment : segment.includes(".")) return url;
  return findInTimeline(url, name ? `/${name}` : ".onnx", signal);
}
