// Lets the compiler catch a misspelt operator. It cannot know what `registerOp` will be given, so it
// accepts any name but one that is nearly a built-in operator's.

import type { OpName } from "./op-name.js";

/** The text, and each text that lacks one of its letters. */
type Shortened<
  Text,
  Before extends string = "",
  Found = Text,
> = Text extends `${infer Letter}${infer After}`
  ? Shortened<After, `${Before}${Letter}`, Found | `${Before}${After}`>
  : Found;

/** A name of up to three letters is not shortened, or `Dot` would be taken for `Not`. */
type FormsOf<Op extends string> = Op extends `${infer _1}${infer _2}${infer _3}${infer _4}${string}`
  ? Shortened<Lowercase<Op>>
  : Lowercase<Op>;

/** Those of `Ops` that have one of these forms. */
type Sharing<Forms, Ops extends string = OpName> = Ops extends unknown
  ? [Extract<FormsOf<Ops>, Forms>] extends [never]
    ? never
    : Ops
  : never;

/**
 * The built-in operators that differ from `Name` only in case, or by one letter that is missing,
 * added, wrong or swapped with the next. A name that ends in a digit, such as `Relu6`, has none.
 */
type NearMatches<Name extends string> =
  Name extends `${string}${0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9}`
    ? never
    : Sharing<Shortened<Lowercase<Name>>>;

/**
 * `Name` itself, unless it looks like a misspelt built-in operator: then the right spelling. A name
 * that is known only at run time, whose record has no required key, is not checked.
 */
export type SpellChecked<Name extends string> = Name extends OpName
  ? Name
  : Record<never, never> extends Record<Name, unknown>
    ? Name
    : NearMatches<Name> extends infer Meant extends string
      ? [Meant] extends [never]
        ? Name
        : Meant
      : never;
