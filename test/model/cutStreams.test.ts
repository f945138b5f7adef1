import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Provider } from "effect-harness"
import { LoopbackServer, type Turn } from "effect-harness/testing"
import { formatNames, formats } from "./formats.js"
import { lookup, makeWorld } from "./world.js"

const bareRequests = {
  "chat-completions": ["/v1/chat/completions", { messages: [{ role: "user", content: "Hi" }] }, /"finish_reason":"/],
  responses: ["/v1/responses", { input: "Hi" }, /event: response.completed/],
  anthropic: ["/v1/messages", { max_tokens: 9, messages: [{ role: "user", content: "Hi" }] }, /"stop_reason":"/]
} as const

const turns: Record<string, Turn> = {
  calls: { reasoning: "Look first", text: ["One ", "moment"], calls: [lookup("A1"), lookup("B2")] },
  text: { reasoning: "Say no", text: ["The refund is", " not", " due"] }
}

describe.each(formatNames)("%s", (format) => {
  for (const [name, turn] of Object.entries(turns)) {
    it.scopedLive(`a stream of ${name}, cut at any event before its finish, runs no tool and does not succeed`, () =>
      Effect.gen(function* () {
        let cutAfter: number | undefined
        const server = yield* LoopbackServer.make([() => ({ ...turn, cutAfter }), "Done"])
        const [path, fields, finishing] = bareRequests[format]
        const body = JSON.stringify({ model: "m", stream: true, ...fields })
        const whole = yield* Effect.promise(async () =>
          (await fetch(server.url + path, { method: "POST", body })).text()
        )
        const finish = whole.split("\n\n").findIndex((event) => finishing.test(event))
        expect(finish).toBeGreaterThan(5)

        const world = yield* makeWorld()
        const provider = Provider.layerModel(formats[format](server.url, true))
        for (cutAfter = 0; cutAfter <= finish; cutAfter++) {
          const outcome = yield* world.run(provider, { runId: `cut-${cutAfter}` })
          expect(outcome, `cut after ${cutAfter}`).toMatchObject({ status: "failed", error: { retryable: true } })
        }
        expect(world.ran).toEqual([])
        cutAfter = undefined
        expect(yield* world.run(provider)).toMatchObject({ status: "succeeded" })
        expect(world.ran).toHaveLength(turn.calls?.length ?? 0)
      })
    )
  }
})
