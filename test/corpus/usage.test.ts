import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Audit, Harness, Model, Provider } from "effect-harness"
import { inMemory, sam } from "../harness/desk.js"
import { type Api, adapters } from "../translators/support.js"
import { type RecordedResponse, readShared, responseOf } from "./recorded.js"

const recordings: Array<RecordedResponse & { readonly name: string; readonly api: Api }> = readShared("recordings")
const agent = Agent.make("plain", { instructions: "", budget: { maxSteps: 1 } })

it.effect("usage over recorded responses, at the bundled prices, is the sum over their audit records", () =>
  Effect.gen(function* () {
    const records = yield* Effect.forEach(recordings, (recording) => {
      const id = /"model": ?"([^"]+)"/.exec(recording.body)?.[1] ?? "unnamed"
      const adapter = adapters[recording.api](async () => responseOf(recording))
      const run = { ...sam, runId: recording.name }
      return Harness.run(agent, { ...run, task: "Answer" }).pipe(
        Effect.provide(Provider.layerModel(Model.fromAdapter(adapter, { model: { id } }))),
        Effect.zipRight(Audit.record(run))
      )
    })
    const { groups, total } = yield* Effect.flatMap(Harness.Harness, ({ usage }) =>
      usage({ tenantId: sam.tenantId, by: "model" })
    )
    for (const { key, calls, costUsd, totalTokens, cachedInputTokens } of groups) {
      const usages = records.filter(({ models }) => models[0]?.model === key).map(({ usage }) => usage)
      const sum = (name: "steps" | "costUsd" | "totalTokens" | "cachedInputTokens") =>
        usages.reduce((sum, usage) => sum + (usage[name] ?? 0), 0)
      expect([key, calls, totalTokens, cachedInputTokens]).toEqual([
        key,
        sum("steps"),
        sum("totalTokens"),
        sum("cachedInputTokens")
      ])
      expect(costUsd).toBeCloseTo(sum("costUsd"), 12)
    }
    expect(total.calls).toBe(recordings.length)
    expect(Math.min(total.costUsd, total.unpricedCalls)).toBeGreaterThan(0)
    console.info(
      `${total.calls} calls of ${groups.length} models: $${total.costUsd}, and ${total.unpricedCalls} with no price`
    )
  }).pipe(inMemory())
)
