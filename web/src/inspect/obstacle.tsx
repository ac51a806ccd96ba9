// Says why a model is only drawn, and what can be done about it.

import { FilePlus } from "lucide-preact";
import { Notice } from "../shared/controls.tsx";
import type { Obstacle } from "./opening.ts";

interface Props {
  obstacle: Obstacle;
  onSearch(query: string): void;
  /** Is to ask for more files, and open the model again with them. */
  onAddFiles(): void;
}

const UNAVAILABLE = "so running, freezing and quantising are not available";
const DRAWN = "The graph is drawn as the file states it, without the weights’ values.";
const MOST_NAMED = 6;

function namesText(names: string[]): string {
  const rest = names.length > MOST_NAMED ? [`${names.length - MOST_NAMED} more`] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, MOST_NAMED), ...rest]);
}

/** The reason, and a button that leads on where there is one. */
export function ObstacleNotice({ obstacle, onSearch, onAddFiles }: Props) {
  if ("refusal" in obstacle) {
    return (
      <Notice>{`Heddle could not load this model, ${UNAVAILABLE}. ${DRAWN} The cause: ${obstacle.refusal}`}</Notice>
    );
  }
  if ("missing" in obstacle) {
    const { missing } = obstacle;
    const [was, files] = missing.length > 1 ? ["were", "those files"] : ["was", "that file"];
    return (
      <>
        <Notice>{`This model keeps its weights in ${namesText(missing)}, which ${was} not chosen with it, ${UNAVAILABLE} yet.`}</Notice>
        <div class="row">
          <button type="button" onClick={onAddFiles}>
            <FilePlus /> Add {files}
          </button>
        </div>
      </>
    );
  }
  const { unknown } = obstacle;
  const operators = unknown.length > 1 ? "operators" : "operator";
  return (
    <>
      <Notice>{`Heddle does not have the ${operators} ${namesText(unknown)}, ${UNAVAILABLE}. ${DRAWN} Your own program can add an operator with registerOp.`}</Notice>
      <div class="row">
        {unknown.slice(0, MOST_NAMED).map((operator) => (
          <button key={operator} type="button" class="seek" onClick={() => onSearch(operator)}>
            Find {operator}
          </button>
        ))}
      </div>
    </>
  );
}
