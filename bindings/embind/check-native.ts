// Compiles only if native.ts declares the functions that the binary exposes, with the same numbers
// of arguments and the same types. Every build runs it; see scripts/lib/native-types.mjs.
//
// Embind knows numbers, booleans, strings and classes. It declares a `val` as `any`, so for arrays,
// objects and callbacks native.ts is taken at its word.

import type { ClassHandle, EmbindModule } from "../../build/embind.js";
import type { Handle, Native } from "../js/engine/native.js";

/** One of Embind's types as native.ts writes it. */
type Translated<T> = T extends { kind: infer Kind extends string } ? Handle<Kind> : T;

/** `Problem`, unless the declared type is the emitted one or a narrower one, such as `DType`. */
type Compare<Declared, Emitted, Problem> = [Declared] extends [Translated<Emitted>]
  ? never
  : Problem;

type ArgumentProblems<
  Name extends string,
  Declared extends unknown[],
  Emitted extends unknown[],
> = [Declared["length"]] extends [Emitted["length"]]
  ? {
      [I in keyof Declared & keyof Emitted & `${number}`]: Compare<
        Declared[I],
        Emitted[I],
        `${Name}: the argument at index ${I} has another type in the binary`
      >;
    }[keyof Declared & keyof Emitted & `${number}`]
  : `${Name} takes ${Emitted["length"]} arguments in the binary`;

/** C++ returns a handle as a `unique_ptr`, and Embind does not say that an empty one is `null`. */
type Nullable<Result> = Result extends ClassHandle ? Result | null : Result;

type Common = keyof Native & keyof EmbindModule;

type SignatureProblems = {
  [Name in Common]:
    | ArgumentProblems<Name, Parameters<Native[Name]>, Parameters<EmbindModule[Name]>>
    | Compare<
        ReturnType<Native[Name]>,
        Nullable<ReturnType<EmbindModule[Name]>>,
        `${Name}: the result has another type in the binary`
      >;
}[Common];

/** Embind lists its classes among the functions. */
type Exposed = {
  [Name in keyof EmbindModule]: EmbindModule[Name] extends (...args: never) => unknown
    ? Name
    : never;
}[keyof EmbindModule];

type Problems =
  | `${Exclude<keyof Native, Exposed>} is not in the binary`
  | `${Exclude<Exposed, keyof Native>} is not in native.ts`
  | SignatureProblems;

/** The compiler reports each problem as a property that this object lacks. */
export const problems: { [Problem in Problems]: true } = {};
