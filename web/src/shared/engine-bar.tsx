// The build and the device in use.

import type { StartFailure } from "./connect.ts";
import { Choice, Notice } from "./controls.tsx";
import { plural } from "./format.ts";
import type { Device, Engine } from "./serve.ts";
import { messageOf } from "./task.ts";

/** What a visitor without a GPU is told. */
export const NO_GPU = "This browser offers no WebGPU adapter.";

interface Props {
  engine: Engine | undefined;
  /** Why the engine did not start. */
  failure?: StartFailure | undefined;
  /** Left out by a page that uses every device. */
  choice?: [device: Device, choose: (device: Device) => void];
  disabled?: boolean;
}

/** Names the build, says why anything is off, and offers the devices that exist. */
export function EngineBar({ engine, failure, choice, disabled = false }: Props) {
  if (failure) return <Notice onRetry={failure.retry}>{failure.message}</Notice>;
  const usesGpu = engine?.adapter && choice?.[0] !== "cpu";
  const facts = engine && [
    `${engine.simd} SIMD`,
    plural(engine.threads, "thread"),
    ...(usesGpu ? [engine.adapter] : []),
  ];
  const notes = engine && [
    ...engine.notes.map((note) => `${messageOf(note)}.`),
    ...(engine.adapter ? [] : [NO_GPU]),
  ];
  return (
    <section class="engine" aria-label="Engine">
      {choice && (
        <Choice<Device>
          label="Device"
          value={choice[0]}
          onChange={choice[1]}
          disabled={disabled}
          options={[
            { value: "cpu", label: "CPU" },
            { value: "webgpu", label: "WebGPU", disabled: !engine?.adapter },
          ]}
        />
      )}
      <p class="build" data-ready={Boolean(engine)}>
        {facts?.join(" · ") ?? "Starting the engine…"}
      </p>
      {notes && notes.length > 0 && <p class="notes">{notes.join(" ")}</p>}
    </section>
  );
}
