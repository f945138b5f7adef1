import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Harness, Provider, RunStore } from "effect-harness"
import { LoopbackServer, type ScriptContext } from "effect-harness/testing"
import { withServerSession } from "../model/formats.js"
import { lookup, makeWorld } from "../model/world.js"
import { inMemory, paused, sam } from "./desk.js"
import { agent } from "./sessionChat.js"

for (const [name, adapterAt] of Object.entries(withServerSession)) {
  it.scopedLive(`a strict server takes every notice, and no longer sees what was cut: ${name}`, () =>
    Effect.gen(function* () {
      const world = yield* makeWorld(RunStore.layerMemory, { limits: { maxHistoryTokens: 400 } })
      let seen = ""
      const { url } = yield* LoopbackServer.make(({ prompt }: ScriptContext) => {
        seen = JSON.stringify(prompt)
        const last = JSON.stringify(prompt.at(-1))
        if (seen.includes("FLAGGED")) return { refusal: "No" }
        if (last.includes("Ramble")) return { reasoning: "Hm", finishReason: "length" }
        return last.includes("Look") ? { reasoning: "Hm", calls: [lookup()] } : "Done."
      })
      const provider = Provider.layerModel(adapterAt(url))
      const filler = Array.from({ length: 5 }, () => "word ".repeat(50))
      const tasks = ["OLDEST", "FLAGGED", "Hello", "Ramble", "Look", `Look ${"long ".repeat(1_000)}`, ...filler, "Bye"]
      const ends = yield* Effect.forEach(tasks, (task, n) =>
        world.run(provider, { runId: `r${n}`, sessionId: "s", task })
      )
      expect(ends.map(({ status }) => status[0]).join("")).toBe("sfsfssssssss")
      expect(seen).toContain("Left out here: the first")
      expect(seen).not.toContain("OLDEST")
    })
  )
}

it.scopedLive("a server's copy of a session is left behind once an uncertain write in it is settled", () =>
  Effect.gen(function* () {
    let seen = ""
    const { url } = yield* LoopbackServer.make(({ prompt, turn }: ScriptContext) => {
      seen = JSON.stringify(prompt)
      return turn === 0 ? { calls: [{ name: "lose", input: { arg: "a" } }] } : "Done."
    })
    const say = (runId: string) =>
      Harness.run(agent, { ...sam, runId, sessionId: "s", task: runId }).pipe(
        Effect.provide(Provider.layerModel(withServerSession.previous_response_id(url)))
      )
    const key = { tenantId: sam.tenantId, runId: "first" }
    const { pendingId } = paused(yield* say("first"))
    yield* Harness.cancel(key)
    yield* say("second")
    yield* Harness.settle({ ...key, actorId: "kim", pendingId, resolution: "failed", reason: "the bank has no record" })
    yield* say("third")
    expect(seen).toContain("the bank has no record")
  }).pipe(inMemory())
)
