import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Provider, RunStore } from "effect-harness"
import { LoopbackServer, type ScriptContext } from "effect-harness/testing"
import { formats, responsesAt } from "../model/formats.js"
import { lookup, makeWorld } from "../model/world.js"

const adapters = {
  ...formats,
  previous_response_id: (url: string) => responsesAt(url, { serverSession: "previous_response_id" })
}

for (const [name, adapterAt] of Object.entries(adapters)) {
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
