// Train in the tab.

import { areaY, gridY, lineY, type PlotOptions, ruleY } from "@observablehq/plot";
import type { Remote } from "comlink";
import type { FreezeStats } from "heddle";
import { Download, Eraser, Play } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Chart } from "../shared/chart.tsx";
import { useWorker } from "../shared/connect.ts";
import { Action, Bar, Notice, Panel, Progress, Stats } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { bytes, count, duration, percent } from "../shared/format.ts";
import { Picture } from "../shared/picture.tsx";
import { save } from "../shared/save.ts";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { Pad } from "./pad.tsx";
import { rasterize, SIDE, type Stroke } from "./strokes.ts";
import { useTraining } from "./training.ts";
import type { Api, Report } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const DIGITS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const BLANK = new Float32Array(SIDE * SIDE);

function lossChart(reports: Report[]): PlotOptions {
  const curve = { x: "step", y: "loss" };
  return {
    height: 240,
    marginLeft: 30,
    marginRight: 10,
    marginTop: 26,
    marginBottom: 36,
    x: { domain: [0, reports[0]!.steps], label: "Step", ticks: 5, tickSize: 0 },
    y: { domain: [0, 2.5], label: "Loss", ticks: 5, tickSize: 0, clamp: true },
    marks: [
      gridY({ ticks: 5, stroke: "var(--line)", strokeOpacity: 1 }),
      ruleY([0], { stroke: "var(--line-strong)" }),
      areaY(reports, { ...curve, fill: "var(--accent)", fillOpacity: 0.1 }),
      lineY(reports, { ...curve, stroke: "var(--accent)", strokeWidth: 2 }),
    ],
  };
}

interface DrawingProps {
  api: Remote<Api> | undefined;
  device: Device;
  /** The last report of the network in use. It is another object when the weights have changed. */
  network: Report | undefined;
}

function Drawing({ api, device, network }: DrawingProps) {
  const [strokes, setStrokes] = useState<readonly Stroke[]>([]);
  const [probabilities, setProbabilities] = useState<Float32Array>();
  const image = useMemo(() => (strokes.length > 0 ? rasterize(strokes) : undefined), [strokes]);
  const { start, failure, isBusy } = useTask();

  // One reading is asked for at a time, so that a slow device does not fall behind the pen.
  const [asked, setAsked] = useState<{ image?: Float32Array; network?: Report; device?: Device }>(
    {},
  );
  const isStale =
    Boolean(image && network) &&
    (asked.image !== image || asked.network !== network || asked.device !== device);
  useEffect(() => {
    if (!api || !image || !isStale || isBusy) return;
    setAsked({ image, network, device });
    start(async () => {
      const found = await api.read(image, device);
      return () => setProbabilities(found);
    });
  }, [api, image, network, device, isStale, isBusy, start]);

  const shown = image && network && !failure ? probabilities : undefined;
  const best = shown?.indexOf(Math.max(...shown));
  const clear = (
    <Action isEnabled={Boolean(image)} onClick={() => setStrokes([])}>
      <Eraser /> Clear
    </Action>
  );
  return (
    <Panel title="2. Draw" actions={clear}>
      <div class="drawing">
        <Pad strokes={strokes} onChange={setStrokes} />
        <ol class="probabilities" aria-label="Probabilities">
          {DIGITS.map((digit) => (
            <li key={digit} data-best={digit === best}>
              <b>{digit}</b>
              <Bar fraction={shown?.[digit] ?? 0} />
              <span>{shown ? percent(shown[digit]!) : "–"}</span>
            </li>
          ))}
        </ol>
      </div>
      <div class="verdict">
        <Picture label="What the network sees" pixels={{ width: SIDE, values: image ?? BLANK }} />
        <div>
          <output aria-busy={isBusy || isStale}>
            {shown
              ? `That is a${best === 8 ? "n" : ""} ${best}`
              : network
                ? "Ready to read"
                : "Not trained yet"}
          </output>
          <p class="muted">The network sees these 8 × 8 pixels.</p>
        </div>
      </div>
      <Notice>{failure}</Notice>
      <p class="muted" id="pad-keys">
        By keyboard: arrows move the pen, Space lowers and lifts it, and Delete clears.
      </p>
    </Panel>
  );
}

function Export({ api, isReady }: { api: Remote<Api> | undefined; isReady: boolean }) {
  const [saved, setSaved] = useState<FreezeStats & { size: number }>();
  const task = useTask();
  const download = () =>
    task.start(async () => {
      const { file, stats } = await api!.exportOnnx();
      save("digits.onnx", file);
      return () => setSaved({ ...stats, size: file.length });
    });
  const button = (
    <Action isEnabled={isReady && !task.isBusy} onClick={download}>
      <Download /> Freeze and download
    </Action>
  );
  return (
    <Panel title="3. Take it with you" actions={button}>
      <p class="muted" role="status">
        {saved
          ? `Saved digits.onnx, ${bytes(saved.size)}. Freezing turned ${saved.nodesBefore} nodes into ${saved.nodesAfter}.`
          : "Freezing drops the dropout and folds each batch norm into its convolution. What is left is a standard ONNX file, for any runtime."}
      </p>
      <Notice>{task.failure}</Notice>
    </Panel>
  );
}

function Train() {
  const { api, engine, failure } = useWorker<Api>(Script);
  const [device, setDevice] = useState<Device>("cpu");
  const training = useTraining(api);
  const { reports, network, isSettled, isBusy } = training;
  const last = reports?.at(-1);
  const chart = useMemo(() => reports?.[0] && lossChart(reports), [reports]);

  /** The network keeps what it has learned, and reads on the other device. */
  function changeDevice(next: Device) {
    training.stop("Stopped by the change of device");
    setDevice(next);
  }

  const button = (
    <Action
      class="primary"
      isEnabled={Boolean(api) && !isBusy}
      onClick={() => training.train(device)}
    >
      <Play /> {isSettled ? "Train again" : "Train"}
    </Action>
  );
  const doing = isSettled ? "Training a new network" : "Training";
  const bar = <EngineBar engine={engine} failure={failure} choice={[device, changeDevice]} />;
  return (
    <Demo name="train" code={code} bar={bar}>
      <div class="columns">
        <Panel title="1. Train" actions={button}>
          <div class="status">
            {isBusy && (
              <Progress
                reveal
                label={training.isStopping ? "Stopping" : doing}
                fraction={last && last.step / last.steps}
                onCancel={() => training.stop("Stopped")}
              />
            )}
            <Notice>{training.failure}</Notice>
            <p class="muted" role="status">
              {training.summary}
              {!reports &&
                !training.summary &&
                !training.failure &&
                "The network starts from random weights."}
            </p>
          </div>
          <Stats
            of={{
              Step: last && count(last.step),
              Loss: last?.loss.toFixed(3),
              "Held-out accuracy":
                last?.accuracy === undefined ? undefined : percent(last.accuracy),
              Time: last && duration(last.ms),
            }}
          />
          {chart ? (
            <Chart label="The loss at each step" options={chart} />
          ) : (
            <p class="empty curve">The loss at each step appears here.</p>
          )}
          <p class="muted">
            The <a href="https://doi.org/10.24432/C50P49">digits</a> are by E. Alpaydin and C.
            Kaynak, from the UCI Machine Learning Repository, under{" "}
            <a href="https://creativecommons.org/licenses/by/4.0/">CC BY 4.0</a>. A fifth are held
            out.
          </p>
        </Panel>
        <Drawing api={api} device={device} network={network} />
      </div>
      <Export key={isSettled && network} api={api} isReady={isSettled} />
    </Demo>
  );
}

mount(<Train />, "train");
