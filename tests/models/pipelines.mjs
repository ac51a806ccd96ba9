// The scenario of classical pipelines, whose feeds and outputs may be strings and maps.

import { mapValues } from "./compare.mjs";

export const PIPELINES = [
  "lightgbm_categories",
  "lightgbm_ranges",
  "sklearn_boosting",
  "sklearn_columns",
  "sklearn_dicts",
  "sklearn_forest",
  "sklearn_svm",
  "xgboost_classes",
];

function expectEqual(name, found, wanted) {
  const at = wanted.findIndex((element, i) => element !== found[i]);
  if (at < 0 && found.length === wanted.length) return;
  throw new Error(`${name} has ${found[at]} at ${at} of ${found.length}, not ${wanted[at]}`);
}

/** Maps with the recorded keys, as a tensor with a row for each. */
function valuesOf(name, maps, keys) {
  for (const map of maps) expectEqual(`a map of ${name}`, [...map.keys()], keys);
  const data = maps.flatMap((map) => [...map.values()]);
  return { dtype: "float32", shape: [maps.length, keys.length], data };
}

/** Feeds every recorded input to one session. Labels must be equal, and scores close. */
export async function predict({ heddle, open, recording, check }) {
  const session = await open("model.onnx");
  const feedOf = ({ entries, data, shape }) =>
    entries ? new Map(entries) : heddle.tensor(data, shape);
  for (const { feeds, outputs } of recording.runs) {
    const results = await session.run(mapValues(feeds, feedOf));
    for (const [name, wanted] of Object.entries(outputs)) {
      if (wanted.keys) {
        const values = valuesOf(name, results[name], Array.from(wanted.keys.data));
        check({ [name]: values }, { [name]: wanted.values });
      } else if (wanted.dtype === "float32") {
        check(results, { [name]: wanted });
      } else {
        expectEqual(name, results[name].data, Array.from(wanted.data));
      }
    }
  }
}
