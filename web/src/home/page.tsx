// The first page: what Heddle is, with a network that learns as the visitor reads.

import { proxy } from "comlink";
import {
  ArrowRight,
  Gauge,
  GitFork,
  MessagesSquare,
  Mic,
  PenLine,
  Search,
  Shuffle,
  Workflow,
} from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import figures from "../../../README.md?figures";
import { Code } from "../shared/code.tsx";
import { useWorker } from "../shared/connect.ts";
import { Notice } from "../shared/controls.tsx";
import { DEMOS, type DemoName } from "../shared/demos.ts";
import { EngineBar } from "../shared/engine-bar.tsx";
import { duration } from "../shared/format.ts";
import type { Device } from "../shared/serve.ts";
import { mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { Loom } from "./loom.tsx";
import usage from "./usage.ts?excerpt";
import type { Api, Weaving } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const ICONS = {
  chat: MessagesSquare,
  transcribe: Mic,
  train: PenLine,
  inspect: Workflow,
  search: Search,
  dynamic: GitFork,
  benchmark: Gauge,
};

function LiveCloth() {
  const { api, engine, failure } = useWorker<Api>(Script);
  const [device, setDevice] = useState<Device>("cpu");
  const [number, setNumber] = useState(0);
  const [weaving, setWeaving] = useState<Omit<Weaving, "dyes"> & Partial<Weaving>>();
  const { start, failure: weavingFailure } = useTask();

  useEffect(() => {
    if (!api) return;
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    start(async (signal) => {
      setWeaving(undefined);
      let latest: Weaving;
      const show = async (next: Weaving) => {
        latest = next;
        if (signal.aborted) return;
        // Where motion is unwanted, only the figures move until the cloth is finished.
        setWeaving(isStill ? { ...next, dyes: undefined } : next);
        if (!isStill) await new Promise(requestAnimationFrame);
      };
      await api.weave(number, device, proxy(show), signal);
      return () => setWeaving(latest);
    });
  }, [api, number, device, start]);

  return (
    <figure class="cloth">
      <Loom dyes={weaving?.dyes} />
      <figcaption>
        <div>
          <strong>A network learns this pattern in your tab</strong>
          <p class="mono">
            {weaving
              ? `step ${weaving.step} · loss ${weaving.loss.toFixed(3)} · ${duration(weaving.msPerStep)} a step`
              : "Threading the loom…"}
          </p>
        </div>
        <button
          type="button"
          class="icon"
          aria-label="Another pattern"
          onClick={() => setNumber(number + 1)}
        >
          <Shuffle />
        </button>
      </figcaption>
      <Notice>{weavingFailure}</Notice>
      <EngineBar engine={engine} failure={failure} choice={[device, setDevice]} />
    </figure>
  );
}

/** Sets the number that a sentence opens with, and its unit, apart from the rest. */
function Figure({ title, text }: { title: string; text: string }) {
  const [, number, rest] = /^((?:\d[\d.,]*(?: times| [kKM]B)?)?)(.*)$/.exec(text)!;
  return (
    <div>
      <dt>{title}</dt>
      <dd>
        {number && <strong>{number}</strong>}
        {rest}
      </dd>
    </div>
  );
}

function Home() {
  return (
    <>
      <div class="hero">
        <div class="pitch">
          <h1>
            Run and train neural networks <span>in the tab.</span>
          </h1>
          <p class="lead">
            Heddle is a graph engine in C++ and WebAssembly, with SIMD, threads and WebGPU behind a
            small TypeScript API. Load an ONNX model or build your own. It needs no server and no
            configuration.
          </p>
          <div class="row">
            <a class="button primary" href="train.html">
              Train a model now <ArrowRight />
            </a>
            <a class="button" href="inspect.html">
              Open an ONNX file
            </a>
          </div>
          <Code excerpt={usage} />
        </div>
        <LiveCloth />
      </div>

      <dl class="figures">
        {figures.map((figure) => (
          <Figure key={figure.title} {...figure} />
        ))}
      </dl>

      <section class="behind">
        <div>
          <h2>See it work</h2>
          <p class="muted">Five pages, each built on the package as your app would be.</p>
        </div>
        <ul class="demos">
          {Object.entries(DEMOS).map(([name, { title, lead }]) => {
            const Icon = ICONS[name as DemoName];
            return (
              <li key={name}>
                <a href={`${name}.html`}>
                  <Icon />
                  <h3>{title}</h3>
                  <p>{lead}</p>
                  <ArrowRight />
                </a>
              </li>
            );
          })}
        </ul>
      </section>

      <section class="behind">
        <div>
          <h2>It reads like PyTorch</h2>
          <p class="muted">
            This is the network that weaves the cloth above, from this page’s source. A step is one
            compiled plan: forward, backward and update.
          </p>
        </div>
        <Code excerpt={code} />
      </section>
    </>
  );
}

mount(<Home />);
