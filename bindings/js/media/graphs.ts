// Runs the small graphs that do this folder's arithmetic, and keeps the latest ones compiled.

import { GraphBuilder } from "../builder/builder.js";
import type { Value } from "../builder/value.js";
import { type Engine, engine } from "../engine/engine.js";
import { init } from "../engine/init.js";
import type { Feeds } from "../session/feed.js";
import { Session } from "../session/session.js";
import type { Tensor } from "../tensor/tensor.js";

/** Enough for a program that alternates between a few kinds of image and sound. */
const KEPT_SESSIONS = 8;

/** By key, the least recently used first. Sessions end with their engine, at `shutdown()`. */
const sessionsByEngine = new WeakMap<Engine, Map<string, Promise<Session>>>();

async function compile(define: (b: GraphBuilder) => Value): Promise<Session> {
  const b = new GraphBuilder();
  try {
    const graph = b.build({ result: define(b) });
    return await Session.create(graph).finally(() => graph.dispose());
  } finally {
    b.dispose();
  }
}

/** Computes the value that `define` builds. `key` lists all that its graph depends on. */
export async function runGraph(
  key: readonly unknown[],
  define: (b: GraphBuilder) => Value,
  feeds: Feeds,
): Promise<Tensor> {
  await init();
  const sessions = sessionsByEngine.get(engine()) ?? new Map<string, Promise<Session>>();
  sessionsByEngine.set(engine(), sessions);

  const name = JSON.stringify(key);
  const compiling = sessions.get(name) ?? compile(define);
  sessions.delete(name);
  sessions.set(name, compiling);
  for (const [oldest, dropped] of sessions) {
    if (sessions.size <= KEPT_SESSIONS) break;
    sessions.delete(oldest);
    // Calls that await this session were first in line, and it lets their runs finish.
    dropped.then((session) => session.dispose()).catch(() => {});
  }

  let session: Session;
  try {
    session = await compiling;
  } catch (error) {
    sessions.delete(name);
    throw error;
  }
  return (await session.run(feeds)).result!;
}
