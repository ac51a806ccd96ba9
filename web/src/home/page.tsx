// The first page: what Heddle is, with a network that learns as the visitor reads.

import { proxy } from "comlink";
import { ArrowRight, Shuffle } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import figures from "../../../README.md?figures";
import { Code } from "../shared/code.tsx";
import { useWorker } from "../shared/connect.ts";
import { Notice } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { duration } from "../shared/format.ts";
import type { Device } from "../shared/serve.ts";
import { DOCS, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { Gallery, Recipes } from "./gallery.tsx";
import { Loom } from "./loom.tsx";
import usage from "./usage.ts?excerpt";
import type { Api, Weaving } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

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
              : failure
                ? "It has not started."
                : "Starting…"}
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
      <Notice onRetry={() => setNumber(number + 1)}>{weavingFailure}</Notice>
      <EngineBar engine={engine} failure={failure} choice={[device, setDevice]} />
    </figure>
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
            <a class="button primary" href={DOCS.Manual}>
              Read the manual <ArrowRight />
            </a>
            <a class="button" href="#demos">
              Try the demos
            </a>
          </div>
          <div class="stack tight start">
            <p class="install">
              <code>npm install path/to/heddle</code>
            </p>
            <p class="muted">
              Heddle is not on the npm registry, so you{" "}
              <a href="manual/source/README.html#install">install it</a> from a checkout, a git URL
              or a packed tarball.
            </p>
            <Code excerpt={usage} />
          </div>
        </div>
        <LiveCloth />
      </div>

      <dl class="figures">
        {figures.map(({ title, figure, text }) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd>
              <strong>{figure}</strong>
              {text}
            </dd>
          </div>
        ))}
      </dl>

      <section id="demos" class="stack gallery">
        <div>
          <h2>See it work</h2>
          <p class="muted">
            Each page runs on your device, and uses the package as your app would.
          </p>
        </div>
        <Gallery />
      </section>

      <section class="behind">
        <div>
          <h2>Start from a recipe</h2>
          <p class="muted">
            Each is a short program for one job. The <a href={DOCS.Manual}>manual</a> explains the
            rest, and the <a href={DOCS.Reference}>reference</a> lists every export.
          </p>
        </div>
        <Recipes />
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
