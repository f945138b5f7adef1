import type { Duration } from "effect/Duration"
import type { Redacted } from "effect/Redacted"
import type { Json, JsonObject } from "../json.js"

/**
 * A type of the Effect API, written out with nothing of Effect's: a secret is text, and so is a duration. Where the
 * compiler infers it, the declaration holds the fields themselves, and imports nothing.
 */
export type Plain<T> = unknown extends T ? T : [Json] extends [T] ? Json | Extract<T, undefined> : PlainMember<T>

type PlainMember<T> = T extends string | number | boolean | bigint | null | undefined | AbortSignal | Date
  ? string extends T
    ? string
    : T
  : T extends Duration
    ? never
    : T extends Redacted<infer Secret>
      ? Secret
      : T extends (...given: infer Given) => infer Result
        ? (...given: { [Index in keyof Given]: Plain<Given[Index]> }) => Plain<Result>
        : [JsonObject, string] extends [T, keyof T]
          ? JsonObject
          : T extends ReadonlyArray<unknown>
            ? { [Index in keyof T]: Plain<T[Index]> }
            : // With keys made anew, the compiler does not copy a field's own annotation, and the names in it.
              { [Key in keyof T as `${Key & string}`]: Plain<T[Key]> }

type PlainError<Class> = Class extends new (
  fields: infer Fields
) => { readonly _tag: infer Tag }
  ? new (
      fields: Plain<Fields>
    ) => Error & { readonly _tag: Tag } & Plain<Fields>
  : never

/** The classes of a module's errors, with their fields and without what lets an Effect yield them. */
export const plainErrors = <Module extends object>(module: Module) =>
  module as {
    [Name in keyof Module as Module[Name] extends new (fields: never) => Error ? Name : never]: PlainError<Module[Name]>
  }
