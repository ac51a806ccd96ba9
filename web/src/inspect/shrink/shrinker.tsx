// The panel that freezes and quantises a model, and compares what comes of that.

import { proxy } from "comlink";
import type { QuantizeProgress } from "heddle";
import { Gauge, Shrink, Snowflake } from "lucide-preact";
import { useState } from "preact/hooks";
import { Action, Choice, Notice, Panel, Progress, type Stage } from "../../shared/controls.tsx";
import { save } from "../../shared/save.ts";
import type { Device } from "../../shared/serve.ts";
import { messageOf, useTask } from "../../shared/task.ts";
import type { Model } from "../model.ts";
import { keyOf, type Recipe } from "../run/feeds.ts";
import type { Measurement, Variant } from "../worker.ts";
import { Changes } from "./changes.tsx";
import { type Row, Table } from "./table.tsx";
import { TARGETS, type Target, VERSIONS, type Version } from "./versions.ts";
import "./shrink.css";

interface Props {
  model: Model;
  device: Device;
  /** The feeds under Run, unless one of their fields has a problem. */
  recipes: Recipe[] | undefined;
  variants: ReadonlyMap<Version, Variant>;
  shown: Version;
  /** Is to keep a version, and to show it. */
  onMade(version: Version, variant: Variant): void;
}

/** Explains an error, which means little without the input that it was measured on. */
function Basis({ rows, recipes }: { rows: Row[]; recipes: Recipe[] }) {
  const losses = rows.slice(1).flatMap(({ measurement }) => measurement?.loss?.output ?? []);
  const isRandom = recipes.some((recipe) => "values" in recipe && recipe.values === "random");
  const varies = Boolean(rows[0]!.measurement?.loss?.error);
  const outputs = [...new Set(losses)].join(", ");
  return (
    <p class="muted">
      {outputs
        ? `Error is the RMS of the difference from the original, over the original’s RMS, in the float output that differs most (${outputs}). `
        : "This model gives no tensor of floats, so it has no error to show. "}
      <b>
        Each figure is for one input only: the one under Run{isRandom && ", with random floats"}.
      </b>{" "}
      Real data may lose more or less, so check on some before you ship. No calibration was used.
      {varies &&
        " The original differs from itself between runs, as dropout or noise makes it, and each error includes that."}
    </p>
  );
}

/** The panel. Each version is made from the original, and then measured beside it. */
export function Shrinker({ model, device, recipes, variants, shown, onMade }: Props) {
  const [target, setTarget] = useState<Target>("int8");
  const [stage, setStage] = useState<Stage>({ label: "" });
  const [measurements, setMeasurements] = useState<Record<string, Measurement>>({});
  const task = useTask();
  const { host, original } = model;

  // A measurement holds only for the device and the feeds that gave it.
  const conditions = recipes && `${device} ${keyOf(recipes)}`;
  const measurementOf = (version: Version) => measurements[`${version} ${conditions}`];
  const rows = VERSIONS.flatMap((version): Row[] => {
    const made = version === "original" ? original : variants.get(version);
    if (!made) return [];
    const { nodeCount } = made.outline.scopes[0]!;
    return [{ version, nodeCount, size: made.size, measurement: measurementOf(version) }];
  });

  async function measure(versions: Version[], signal: AbortSignal): Promise<undefined> {
    if (!recipes) throw new Error("To measure time and error, correct the marked input under Run.");
    for (const version of new Set(versions)) {
      setStage({ label: `Measuring the ${version} model` });
      const measurement = await host
        .call((api) => api.measure(version, device, recipes, signal), signal)
        .catch((error) => {
          const advice = "Set the inputs under Run, and press Measure.";
          throw new Error(`The ${version} model did not run. ${advice} ${messageOf(error)}`);
        });
      setMeasurements((all) => ({ ...all, [`${version} ${conditions}`]: measurement }));
    }
  }

  function make(version: Version, label: string, work: (signal: AbortSignal) => Promise<Variant>) {
    task.start(async (signal) => {
      setStage({ label });
      const variant = variants.get(version) ?? (await work(signal));
      signal.throwIfAborted();
      onMade(version, variant);
      const wanted = [...rows.map((row) => row.version), version];
      const lacking = wanted.filter((each) => !measurementOf(each));
      return measure(lacking, signal);
    });
  }

  const freeze = () =>
    make("frozen", "Freezing", (signal) => host.call((api) => api.freezeModel(), signal));

  function quantize() {
    const label = `Quantising to ${target}`;
    make(target, label, async (signal) => {
      const onProgress = ({ loaded, total }: QuantizeProgress) => {
        // A report may arrive after the next stage has begun.
        if (total > 0)
          setStage((now) => (now.label === label ? { label, fraction: loaded / total } : now));
      };
      return host
        .call((api) => api.quantizeModel(target, proxy(onProgress), signal), signal)
        .catch((error) => {
          throw new Error(`Could not quantise this model: ${error.message}`);
        });
    });
  }

  const download = (version: Version) =>
    task.start(async (signal) => {
      setStage({ label: "Writing the file" });
      const file = await host.call((api) => api.write(version), signal);
      return () => save(`${model.name.replace(/\.onnx$/i, "")}.${version}.onnx`, file);
    });

  const isIdle = !task.isBusy;
  const actions = (
    <>
      <Action isEnabled={isIdle} onClick={freeze}>
        <Snowflake /> Freeze
      </Action>
      <div class="row quantise">
        <Action isEnabled={isIdle} onClick={quantize}>
          <Shrink /> Quantise
        </Action>
        <Choice<Target>
          label="Quantise to"
          value={target}
          onChange={setTarget}
          options={TARGETS.map((value) => ({ value, label: value }))}
        />
      </div>
    </>
  );
  const variant = variants.get(shown);
  const isMeasured = rows.every(({ measurement }) => measurement);
  const measureAll = () =>
    task.start((signal) =>
      measure(
        rows.map(({ version }) => version),
        signal,
      ),
    );
  return (
    <Panel title="Freeze and quantise" actions={actions} class="shrinker">
      {task.isBusy && <Progress {...stage} onCancel={task.cancel} />}
      <Notice>{task.failure}</Notice>
      {task.isCancelled && (
        <p class="muted" role="status">
          {stage.label} was cancelled. You can start it again.
        </p>
      )}
      {variants.size === 0 ? (
        <p class="muted">
          Freezing drops what only training needs, folds constants and fuses operators. Quantising
          stores the weights in fewer bits. Each gives a new file, with its size, time and error
          beside the original’s.
        </p>
      ) : (
        <div class="columns">
          <div class="stack">
            <Table rows={rows} onDownload={(version) => isIdle && download(version)} />
            <div class="row">
              <Action isEnabled={isIdle} onClick={measureAll}>
                <Gauge /> Measure
              </Action>
              {!isMeasured && isIdle && (
                <p class="muted">A dash has not been measured on these inputs and this device.</p>
              )}
            </div>
          </div>
          <div class="stack tight">
            {recipes && rows.slice(1).some(({ measurement }) => measurement) && (
              <Basis rows={rows} recipes={recipes} />
            )}
            {variant && <h3>What changed in the {shown} model</h3>}
            {variant && <Changes original={original.outline} variant={variant} />}
          </div>
        </div>
      )}
    </Panel>
  );
}
