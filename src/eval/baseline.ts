import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { InvalidRequest } from "../contract/errors.js"
import { checker, describeFault } from "./files.js"
import { Gate } from "./Gate.js"
import type { Scorecard } from "./Scorecard.js"

export interface Standard {
  /**
   * The name of the provider that the others are compared with, which is the first by default. Or saved scorecards:
   * each provider is then compared with the one of its own name, or else with the first.
   */
  readonly baseline?: string | Scorecard | ReadonlyArray<Scorecard> | undefined
  readonly gate?: Gate | undefined
}

export const refuse = (message: string): Effect.Effect<never, InvalidRequest> =>
  Effect.fail(new InvalidRequest({ message }))

export const savedIn = ({ baseline }: Standard): ReadonlyArray<Scorecard> | undefined =>
  typeof baseline === "object" ? [baseline].flat() : undefined

const checkGate = checker(Gate)

/** Needs no results, so it can come before anything is spent. */
export const checkStandard = (
  standard: Standard,
  agent: string,
  providers: ReadonlyArray<string>
): Effect.Effect<void, InvalidRequest> => {
  const { baseline, gate = {} } = standard
  const checked = checkGate(gate)
  if (Either.isLeft(checked)) return refuse(`gate: ${describeFault(checked.left)}`)
  if (new Set(providers).size < providers.length) return refuse("Two scorecards are of providers with the same name")
  if (typeof baseline === "string" && !providers.includes(baseline)) {
    return refuse(`The baseline ${baseline} is not among the providers: ${providers.join(", ")}`)
  }
  const saved = savedIn(standard)
  if (saved?.length === 0) return refuse("The baseline holds no scorecard")
  const foreign = saved?.find((scorecard) => scorecard.agent !== agent)
  if (foreign) return refuse(`The baseline is of agent ${foreign.agent}, not ${agent}`)
  const isRelative = (gate.maxCostIncrease ?? gate.maxLatencyIncrease) !== undefined
  return isRelative && saved === undefined && providers.length === 1
    ? refuse("gate: An increase is measured from a baseline. Give a second provider, or saved scorecards")
    : Effect.void
}
