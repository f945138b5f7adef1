import { expect, it } from "@effect/vitest"
import { Effect, Schedule } from "effect"
import { Model, Provider } from "effect-harness"
import type { ModelAdapter } from "effect-harness/model/adapters"
import { adapters } from "../translators/support.js"
import { makeWorld } from "./world.js"

const chat = (choice: object) => adapters["chat-completions"](async () => ({ choices: [choice] }))
const usage = { inputTokens: 7, outputTokens: 3 }
const unknown = { output: [{ type: "reasoning", text: "Hm" }], finishReason: "other", usage } as const

const failing: Record<string, ModelAdapter> = {
  "an unknown reason on Chat Completions": chat({ message: { content: " " }, finish_reason: "OTHER" }),
  "no reason": chat({ message: { content: null }, finish_reason: null }),
  "a malformed call after some words": chat({ message: { content: "So" }, finish_reason: "MALFORMED_FUNCTION_CALL" }),
  "a malformed call behind a router": chat({
    message: {},
    finish_reason: "stop",
    native_finish_reason: "MALFORMED_FUNCTION_CALL"
  }),
  "an unknown status on Responses": adapters.responses(async () => ({ status: "expired", output: [] })),
  "an unknown reason on Messages": adapters.messages(async () => ({ stop_reason: "novelty", content: [] })),
  "a custom adapter's unknown ending": async () => unknown
}

for (const [name, adapter] of Object.entries(failing)) {
  it.scoped(`${name} is no success`, () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      expect(yield* world.run(Provider.layerModel(adapter))).toMatchObject({
        status: "failed",
        error: { retryable: true }
      })
    })
  )
}

it.scoped("an empty unknown ending is charged and retried, and one with text is an answer", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    let calls = 0
    const model = Model.fromAdapter(async () =>
      calls++ === 0 ? unknown : { ...unknown, output: [{ type: "text", text: "Ten" }] }
    )
    const outcome = yield* world.run(Provider.layerModel(Model.retry(model, Schedule.once)))
    expect(outcome).toMatchObject({ output: "Ten", usage: { steps: 2, totalTokens: 20 } })
  })
)

it.scoped("an empty unknown ending is no success when it was deferred", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const provider = Provider.layerModel(async () => ({ type: "deferred" }))
    const parked = yield* world.run(provider)
    yield* world.settle(parked, { candidate: unknown })
    expect(yield* world.resume(provider, parked)).toMatchObject({ error: { reason: "invalid_response" } })
  })
)
