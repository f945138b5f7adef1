import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Provider } from "effect-harness"
import { FakeProvider, LoopbackServer } from "effect-harness/testing"
import { formatNames, formats } from "./formats.js"
import { lookup, makeWorld, refund } from "./world.js"

const pairs = formatNames.flatMap((from) => formatNames.filter((to) => to !== from).map((to) => [from, to] as const))

// The ids suit the format that issues them and not the others, and the second turn repeats one.
const ids = {
  "chat-completions": "call.1:a",
  responses: `call_${"x".repeat(50)}`,
  anthropic: `toolu_${"y".repeat(70)}`
}

const script = (id: string) => [
  { reasoning: "Private thought", text: "Let me look.", calls: [{ ...lookup(), id }, lookup("B2")] },
  { reasoning: "Private doubt", calls: [{ ...refund(), id }] },
  "Refunded",
  "You are welcome"
]

describe.each(pairs)("from %s to %s", (from, to) => {
  const setUp = Effect.gen(function* () {
    const world = yield* makeWorld()
    const [old, next] = yield* Effect.all([
      LoopbackServer.make(script(ids[from])),
      LoopbackServer.make(script(ids[to]))
    ])
    const before = Provider.layerModel(formats[from](old.url, true))
    const paused = yield* world.run(before, { sessionId: "s" })
    yield* world.decide(paused)
    return { world, next, paused, before, after: Provider.layerModel(formats[to](next.url, true)) }
  })

  it.scopedLive("a paused run moves only when told to, with one refund, and says what it left behind", () =>
    Effect.gen(function* () {
      const { world, next, paused, after } = yield* setUp
      expect(yield* Effect.flip(world.resume(after, paused))).toMatchObject({ _tag: "MigrationRequired", from, to })
      const outcome = yield* world.resume(after, paused, true)
      expect(outcome).toMatchObject({ output: "Refunded", providerMetadata: { provider: to } })
      expect(world.ran).toEqual(["lookup A1", "lookup B2", "refund A1"])
      expect(next.requests).toMatchObject([{ refusal: undefined }])
      expect(JSON.stringify(next.requests[0]?.body)).toContain("Let me look.")
      expect(JSON.stringify(next.requests[0]?.body)).not.toContain("Private")
      const journal = yield* world.journal()
      const dropped = expect.arrayContaining([{ what: "reasoning", count: 2 }])
      expect(journal.filter((event) => event.kind === "run.migrated")).toMatchObject([{ data: { from, dropped } }])
      expect(JSON.stringify(journal)).toContain("Private thought")
    })
  )

  it.scopedLive("a session goes on, with its calls and without its reasoning", () =>
    Effect.gen(function* () {
      const { world, next, paused, before, after } = yield* setUp
      yield* world.resume(before, paused)
      const outcome = yield* world.run(after, { runId: "r2", sessionId: "s", task: "Thanks" })
      expect(outcome).toMatchObject({ output: "You are welcome" })
      expect(world.ran.filter((call) => call.startsWith("refund"))).toEqual(["refund A1"])
      expect(JSON.stringify(next.requests[0]?.body)).toMatch(/Let me look.*B2.*Refunded.*Thanks/)
      expect(JSON.stringify(next.requests[0]?.body)).not.toContain("Private")
    })
  )
})

describe.each(formatNames)("%s", (format) => {
  it.scopedLive("takes over a session whose last run was cut off in the middle of a call", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const calls = [{ name: "refund", rawInput: '{"ord' }]
      const cut = yield* world.run(FakeProvider.layer([{ calls, finishReason: "length" }]), { sessionId: "s" })
      expect(cut.status).toBe("failed")
      const server = yield* LoopbackServer.make(() => "Sorry about that")
      const outcome = yield* world.run(Provider.layerModel(formats[format](server.url)), {
        runId: "r2",
        sessionId: "s"
      })
      expect(outcome).toMatchObject({ output: "Sorry about that" })
      expect(world.ran).toEqual([])
    })
  )

  it.scopedLive("goes on after its own turn that held nothing but reasoning", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const turns = [{ reasoning: "Long thought", finishReason: "length" } as const, "Second try"]
      const server = yield* LoopbackServer.make(() => turns.shift() ?? "")
      const provider = Provider.layerModel(formats[format](server.url))
      expect(yield* world.run(provider, { sessionId: "s" })).toMatchObject({ error: { reason: "length" } })
      expect(yield* world.run(provider, { runId: "r2", sessionId: "s" })).toMatchObject({ output: "Second try" })
    })
  )
})
