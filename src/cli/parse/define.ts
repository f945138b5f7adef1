import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import { type CliError, usageError } from "../exit.js"
import type { Host } from "../Host.js"
import type { Param } from "./params.js"

/** Gives the exit code, where that is not simply 0. */
// biome-ignore lint/suspicious/noConfusingVoidType: a generator that returns nothing gives void
export type Action = Effect.Effect<number | void, unknown, Host | Scope.Scope>

interface Heading {
  readonly name: string
  readonly summary: string
  /** Lines of help that follow the summary. */
  readonly details?: ReadonlyArray<string> | undefined
}

export interface Leaf extends Heading {
  readonly params: ReadonlyArray<Param>
  /** A signal is this command's normal end. */
  readonly runsUntilStopped?: boolean | undefined
  readonly execute: (words: ReadonlyMap<Param, ReadonlyArray<string>>) => Action
}

export interface Group extends Heading {
  readonly commands: ReadonlyArray<Entry>
}

export type Entry = Leaf | Group

export const misuse = (fault: string): CliError => usageError(`${fault}. See --help`)

type Given<Params> = { readonly [Key in keyof Params]: Params[Key] extends Param<infer A> ? A : never }

/** The handler gets each parameter's value under its key. Arguments are taken in the order of their keys. */
export const define = <const Params extends Readonly<Record<string, Param>>>(
  heading: Omit<Leaf, "params" | "execute">,
  params: Params,
  handler: (given: Given<Params>) => Action
): Leaf => ({
  ...heading,
  params: Object.values(params),
  execute: (words) =>
    Either.match(Either.all(Record.map(params, (param: Param) => param.read(words.get(param) ?? []))), {
      onLeft: (fault) => Effect.fail(misuse(fault)),
      onRight: (given) => handler(given as Given<Params>)
    })
})
