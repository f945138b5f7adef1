import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Harness, Policy } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { call, resultsIn, sam, world } from "./support.js"

it.scopedLive("a run that outgrows its context goes on from a summary", () =>
  Effect.gen(function* () {
    const { run, refunds, asked } = yield* world(
      ({ tools }) => {
        if (tools.length === 0) return "GIST"
        return refunds.length < 6 ? call("refund", { order: `${refunds.length}`.repeat(800) }) : "Done"
      },
      {},
      { policy: { refund: Policy.allow }, context: { maxTokens: 1_000 } }
    )
    expect(yield* run()).toMatchObject({ output: "Done" })
    expect(refunds.map(([digit]) => digit).join("")).toBe("012345")
    expect(JSON.stringify(asked.at(-1)?.prompt)).toContain("GIST")
  })
)

it.scopedLive("another provider's finished hosted write is shown to a successor, and not run", () =>
  Effect.gen(function* () {
    const { agent, on, harness, asked } = yield* world(() => "Done", {}, { nativePolicy: { erase: Policy.allow } })
    const first = FakeProvider.layer([
      { calls: [{ name: "erase", hosted: true }] },
      { text: "Era", finishReason: "length" }
    ])
    yield* Harness.run(agent, { ...sam, task: "Tidy up" }).pipe(Effect.provide(first), Effect.provide(harness))
    expect(yield* on(Harness.retry(agent, sam))).toMatchObject({ output: "Done" })
    expect(resultsIn(asked[0])).toEqual([expect.stringContaining("This call was run")])
  })
)
