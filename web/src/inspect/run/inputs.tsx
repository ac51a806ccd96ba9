// The form for a model's inputs.

import { useId } from "preact/hooks";
import { plural } from "../../shared/format.ts";
import { typeText } from "../graph/text.ts";
import type { Field, Form, Typed } from "./feeds.ts";

interface Editing {
  typed: Typed;
  onType(id: string, text: string): void;
}

function TextField({ field, type, typed, onType }: Editing & { field: Field; type?: string }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{field.label}</label>
      <input
        id={id}
        type="text"
        inputMode={type ? "text" : "numeric"}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder={field.fallback || (type?.includes("map") ? "key: value, …" : "none")}
        value={typed[field.id] ?? ""}
        aria-invalid={Boolean(field.problem)}
        aria-describedby={`${id}-note`}
        onInput={({ currentTarget }) => onType(field.id, currentTarget.value)}
      />
      <p id={`${id}-note`} class={field.problem ? "problem" : "mono type"}>
        {field.problem ?? type}
      </p>
    </div>
  );
}

type ValueField = Form["values"][number];

/** A decoder has two caches for each layer, which would bury its other inputs. */
const isCache = ({ input }: ValueField) =>
  /past|cache/i.test(input.name) && (input.shape?.length ?? 0) > 2;

/** A field for each free size, and one for each input's values. */
export function InputFields({ form, ...editing }: Editing & { form: Form }) {
  const caches = form.values.filter(isCache);
  const fieldOf = (field: ValueField) => (
    <TextField key={field.id} field={field} type={typeText(field.input)} {...editing} />
  );
  return (
    <>
      {form.sizes.length > 0 && (
        <fieldset class="fields sizes">
          <legend>Sizes</legend>
          {form.sizes.map((field) => (
            <TextField key={field.id} field={field} {...editing} />
          ))}
        </fieldset>
      )}
      {form.values.length > 0 && (
        <fieldset class="fields">
          <legend>Values</legend>
          {form.values.filter((field) => !isCache(field)).map(fieldOf)}
          {caches.length > 0 && (
            <details>
              <summary>{plural(caches.length, "cache")}</summary>
              <div class="fields">{caches.map(fieldOf)}</div>
            </details>
          )}
        </fieldset>
      )}
      <p class="muted">
        {form.values.length > 0
          ? "Type one value to fill an input, or a list of all its elements. “random” gives the same floats from 0 to 1 each time."
          : "This model has no input to set."}
      </p>
    </>
  );
}
