import type { Duration } from "effect/Duration"
import type { Redacted } from "effect/Redacted"
import type { Json, JsonObject } from "../json.js"

/**
 * A type of the Effect API, written out with nothing of Effect's: a secret is text, and so is a duration. Where the
 * compiler infers it, the declaration holds the fields themselves, and imports nothing.
 */
export type Plain<T> = unknown extends T ? T : [Json] extends [T] ? Json | Extract<T, undefined> : PlainMember<T>

type PlainMember<T> = T extends string | number | boolean | bigint | null | undefined | AbortSignal | Date
  ? T
  : T extends Duration
    ? never
    : T extends Redacted<infer Secret>
      ? Secret
      : T extends (...given: infer Given) => infer Result
        ? (...given: { [Index in keyof Given]: Plain<Given[Index]> }) => Plain<Result>
        : [JsonObject, string] extends [T, keyof T]
          ? JsonObject
          : { [Key in keyof T]: Plain<T[Key]> }

/** An error's class, with its fields and without what lets an Effect yield it. */
export type PlainErrors<Classes> = {
  [Name in keyof Classes]: Classes[Name] extends new (
    fields: infer Fields
  ) => { readonly _tag: infer Tag }
    ? new (
        fields: Plain<Fields>
      ) => Error & { readonly _tag: Tag } & Plain<Fields>
    : never
}
