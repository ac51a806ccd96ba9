// Merged decoders in a plain session, with every past linked to its present.

import assert from "node:assert/strict";
import { Session, tensor } from "heddle";
import { stepsOf } from "../support/numbers.mjs";
import { encoderFeeds, fileOf, numbers, PROMPT, RECORDED } from "./models.mjs";

export const MERGED = ["whisper", "t5", "merged-unmasked"];

const everyCache = (inputs) =>
  Object.fromEntries(
    inputs
      .filter(({ name }) => name.startsWith("past"))
      .map(({ name }) => [name, name.replace("past_key_values", "present")]),
  );

/** Checks the greedy tokens against ONNX Runtime's, twice over, and that no cache is copied. */
export async function checkMergedDecoder(t, name, options = {}, file = fileOf(name)) {
  const session = await Session.create(file, { ...options, state: everyCache });
  t.after(() => session.dispose());
  const offered = {};
  if (RECORDED[name].encode) {
    const encoder = await Session.create(fileOf(`${name}-encoder`));
    const feeds = encoderFeeds(name);
    [offered.encoder_hidden_states] = Object.values(await encoder.run(feeds));
    offered.encoder_attention_mask = feeds.attention_mask;
    encoder.dispose();
  }
  const { dtype } = session.inputs.find((input) => input.name === "input_ids");
  const row = (values) => tensor(values, [1, values.length], dtype);
  function feedsFor(ids, seen) {
    const positions = [...ids.keys()].slice(seen);
    Object.assign(offered, {
      input_ids: row(ids.slice(seen)),
      attention_mask: row(ids.map(() => 1)),
      position_ids: row(positions),
      cache_position: tensor(positions, [positions.length], "int64"),
      use_cache_branch: tensor([seen > 0]),
    });
    const fed = session.inputs.filter((input) => !input.name.startsWith("past"));
    return Object.fromEntries(fed.map((input) => [input.name, offered[input.name]]));
  }

  const expected = numbers(RECORDED[name].tokens);
  let ids;
  // The second sequence needs no reset, since its first run reads no cache.
  for (let sequence = 0; sequence < 2; sequence++) {
    ids = [...PROMPT];
    for (let seen = 0; ids.length < PROMPT.length + expected.length; seen = ids.length - 1) {
      const { logits } = await session.run(feedsFor(ids, seen));
      const last = logits.data.subarray(-logits.shape.at(-1));
      ids.push(last.indexOf(Math.max(...last)));
    }
    assert.deepEqual(ids.slice(PROMPT.length), expected);
  }

  const steps = await stepsOf(session, feedsFor(ids, ids.length - 1));
  const appended = steps.flatMap(
    (op) => ({ "heddle.AppendToCache": [op], "heddle.AppendToCaches": [op, op] })[op] ?? [],
  );
  const growing = session.inputs.filter((input) => /^past(?!.*encoder)/.test(input.name));
  assert.equal(appended.length, growing.length, `${steps}`);
}
