import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Simulation } from "effect-harness/testing"
import { Bank, refund, refunder } from "./bank.js"

const guarded = { ...refunder(), guards: { output: [(text: string) => text !== "forbidden"] } }

it.effect.each([undefined, true])("nothing runs from a response that a guard stops, deferred: %s", (deferred) =>
  Effect.gen(function* () {
    const script = [{ text: "forbidden", calls: [refund(1)], deferred }]
    const { records } = yield* Simulation.run(guarded, { script, retries: [{}] })
    expect(records.map(({ error }) => error?._tag)).toEqual(["GuardStopped", "GuardStopped"])
    expect(yield* Bank).toEqual([])
  }).pipe(Effect.provide(Bank.Test))
)
