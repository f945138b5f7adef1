import * as Config from "effect/Config"
import type { Pipeable } from "effect/Pipeable"

type Whole = string | number | boolean | null | undefined | Pipeable | ((...args: never) => unknown)

/** Settings whose fields may each be, or hold, a `Config`. */
export type ByPart<A> = A extends Whole ? A : { readonly [Key in keyof A]: Configurable<A[Key]> }

/** Settings in which any part, at any depth, may be a `Config` of that part. */
export type Configurable<A> = Config.Config<A> | ByPart<A>

const hasParts = (value: unknown): value is object =>
  Array.isArray(value) ||
  (typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype)

/** Nothing for a value that holds no `Config`, which is then passed on as the very object that it is. */
const configIn = (value: unknown, within: ReadonlyArray<unknown>): Config.Config<unknown> | undefined => {
  if (Config.isConfig(value)) return value
  if (!hasParts(value) || within.includes(value)) return undefined
  const parts = Object.entries(value).flatMap(([key, part]) => {
    const config = configIn(part, [...within, value])
    return config ? [[key, config] as const] : []
  })
  if (parts.length === 0) return undefined
  return Config.map(Config.all(Object.fromEntries(parts)), (read) =>
    Object.assign(Array.isArray(value) ? [] : {}, value, read)
  )
}

/** Reads every `Config` in the settings. */
export const configOf = <A>(settings: Configurable<A>): Config.Config<A> =>
  (configIn(settings, []) ?? Config.succeed(settings)) as Config.Config<A>
