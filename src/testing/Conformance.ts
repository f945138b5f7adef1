import * as assert from "node:assert"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import { Provider } from "../provider/Provider.js"
import { capabilityChecks } from "./conformance/capabilities.js"
import { faultCases } from "./conformance/faultCases.js"
import { scenarios } from "./conformance/scenarios.js"
import { type Subject, startTrial, type Check as TrialCheck } from "./conformance/Trial.js"

export type Options = Subject & {
  /** Checks by capability, for those that the kit has none for. One given here replaces the kit's. */
  readonly capabilityChecks?: Readonly<Record<string, () => Promise<unknown>>> | undefined
}

export interface Check {
  /** Starts with "contract: ", "fault: " or "capability: ". */
  readonly name: string
  /** Rejects with an AssertionError, or with the error that the harness or the Layer failed with. */
  readonly run: () => Promise<void>
}

const run = async <A>(effect: Effect.Effect<A, unknown, Scope.Scope>): Promise<A> => {
  const exit = await Effect.runPromiseExit(Effect.scoped(effect))
  if (Exit.isFailure(exit)) throw Cause.squash(exit.cause)
  return exit.value
}

/** The contract scenarios, the fault cases, and a check for each capability in the provider's manifest. */
export const checks = async (options: Options): Promise<ReadonlyArray<Check>> => {
  const { manifest } = await run(
    Effect.flatMap(startTrial(options, []), (trial) => Effect.provide(Provider, trial.provider()))
  )
  const capability = (name: string): TrialCheck => {
    const own = options.capabilityChecks?.[name]
    if (own !== undefined) return () => Effect.asVoid(Effect.promise(own))
    const unchecked = `The manifest declares ${name}, which the kit cannot check: pass a check in capabilityChecks`
    return capabilityChecks[name] ?? (() => Effect.sync(() => assert.fail(unchecked)))
  }
  const named = (group: string, entries: ReadonlyArray<readonly [string, TrialCheck]>): ReadonlyArray<Check> =>
    entries.map(([name, check]) => ({
      name: `${group}: ${name}`,
      run: () => run(check((script, limits) => startTrial(options, script, limits)))
    }))
  return [
    ...named("contract", Object.entries(scenarios)),
    ...named("fault", Object.entries(faultCases)),
    ...named(
      "capability",
      manifest.capabilities.map((name) => [name, capability(name)])
    )
  ]
}
