// All about one item of a graph, with links to what it reads and to what reads it.

import { CornerDownRight } from "lucide-preact";
import { duration, plural } from "../../shared/format.ts";
import { ItemLink, type Linking, Some } from "./links.tsx";
import type { Item, Outline, Value } from "./outline.ts";
import { type ReadWeight, WeightValues } from "./weight.tsx";

interface Props extends Linking {
  index: number;
  /** Absent if the model's weights could not be read. */
  readWeight: ReadWeight | undefined;
  /** What it took in the last run, if it had a step. */
  time: number | undefined;
  onOpen(scope: number): void;
  onShowSteps(): void;
}

const FIRST_LINKS = 8;

function subtitle({ kind, name, scope }: Item, { scopes }: Outline): string {
  const graph = scope === 0 ? "the model" : scopes[scope]!.name;
  if (kind === "operator") return name;
  if (kind === "outer") return `A value from outside ${graph}`;
  return `${kind === "weight" ? "A" : "An"} ${kind} of ${graph}`;
}

/** The weight that a value is, or that a DequantizeLinear or a Cast has made it from. */
function weightBehind({ items, values }: Outline, { source }: Value): number | undefined {
  const { title, inputs } = items[source]!;
  const converts = /DequantizeLinear$|^Cast$/.test(title) && inputs.length > 0;
  const origin = converts ? values[inputs[0]!]!.source : source;
  return items[origin]!.kind === "weight" ? origin : undefined;
}

function Operand({ value, outline, index, readWeight, onSelect }: Props & { value: Value }) {
  const source = outline.items[value.source]!;
  const weight = weightBehind(outline, value);
  const stored = outline.values[outline.items[weight ?? value.source]!.outputs[0]!]!;
  return (
    <div class="operand">
      <ItemLink
        outline={outline}
        index={value.source}
        from={outline.items[index]!.scope}
        onSelect={onSelect}
      />
      {source.outputs.length > 1 && <p class="mono">{value.name}</p>}
      <p class="mono type">{value.type}</p>
      {weight !== undefined && weight !== value.source && (
        <p class="mono type">stored as {stored.type}</p>
      )}
      {weight !== undefined && readWeight && <WeightValues item={weight} read={readWeight} />}
    </div>
  );
}

function Result({ value, outline, index, readWeight, onSelect }: Props & { value: Value }) {
  const { kind, scope } = outline.items[index]!;
  return (
    <div class="operand">
      {kind === "operator" && <p class="mono">{value.name}</p>}
      <p class="mono type">{value.type}</p>
      {kind === "weight" && readWeight && <WeightValues item={index} read={readWeight} />}
      <p class="muted">{value.readers.length > 0 ? "Read by" : "Nothing reads it."}</p>
      <Some of={value.readers} first={FIRST_LINKS}>
        {(reader) => <ItemLink outline={outline} index={reader} from={scope} onSelect={onSelect} />}
      </Some>
    </div>
  );
}

/** An item's time, its branches, what it reads, what it gives, and its attributes. */
export function Details(props: Props) {
  const { outline, index, time, onOpen, onShowSteps } = props;
  const item = outline.items[index]!;
  const reads = item.kind === "outer" ? item.outputs : item.inputs;
  return (
    <>
      <div role="status">
        <h3 class={item.kind === "operator" ? "title" : "title named"}>{item.title}</h3>
        <p class="mono type">{subtitle(item, outline)}</p>
      </div>
      {item.isUnknown && <p class="lacking">Heddle does not have this operator.</p>}
      {time !== undefined && (
        <button type="button" class="link took" onClick={onShowSteps}>
          Took {duration(time)}: show its steps
        </button>
      )}
      {item.bodies.map((body) => (
        <button key={body} type="button" class="body" onClick={() => onOpen(body)}>
          <CornerDownRight /> Open {outline.scopes[body]!.name},{" "}
          {plural(outline.scopes[body]!.nodeCount, "node")}
        </button>
      ))}
      {reads.length > 0 && (
        <section aria-label="Reads">
          <h4>{item.kind === "outer" ? "Comes from" : "Reads"}</h4>
          <Some of={reads} first={FIRST_LINKS}>
            {(value) => <Operand {...props} value={outline.values[value]!} />}
          </Some>
        </section>
      )}
      {item.outputs.length > 0 && (
        <section aria-label="Gives">
          <h4>Gives</h4>
          <Some of={item.outputs} first={FIRST_LINKS}>
            {(value) => <Result {...props} value={outline.values[value]!} />}
          </Some>
        </section>
      )}
      {item.attributes.length > 0 && (
        <section aria-label="Attributes">
          <h4>Attributes</h4>
          <dl class="mono attributes">
            {item.attributes.map(([name, text]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{text}</dd>
              </div>
            ))}
          </dl>
        </section>
      )}
    </>
  );
}
