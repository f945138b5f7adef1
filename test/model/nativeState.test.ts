import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { Agent, Harness, Model, Policy, Provider } from "effect-harness"
import { readBackgroundResponse } from "effect-harness/model/adapters"
import { SqliteStore } from "effect-harness/sqlite"
import { LoopbackServer, type ScriptContext } from "effect-harness/testing"
import { folderForTest } from "../support/temporary.js"
import { formatNames, formats, openAiAt, responsesAt } from "./formats.js"
import { makeWorld, refund, request } from "./world.js"

for (const format of formatNames) {
  for (const stream of [false, true]) {
    it.scopedLive(`${format}, stream: ${stream}: signed reasoning goes back intact after a restart`, () =>
      Effect.gen(function* () {
        const filename = join(folderForTest(), "runs.db")
        const reasoning = ' Due:\n"€100" \u{1F9FE} '
        const seen: Array<ScriptContext> = []
        const script = [{ reasoning, calls: [refund()] }, (context: ScriptContext) => `Done ${seen.push(context)}`]
        const boot = Effect.gen(function* () {
          const { url } = yield* LoopbackServer.make(script)
          const world = yield* makeWorld(SqliteStore.layer({ filename }))
          return { world, provider: Provider.layerModel(formats[format](url, stream)) }
        })
        const paused = yield* Effect.scoped(Effect.flatMap(boot, ({ world, provider }) => world.run(provider)))
        const { world, provider } = yield* boot
        yield* world.decide(paused)
        expect(yield* world.resume(provider, paused)).toMatchObject({ output: "Done 1" })
        // The server puts reasoning in the prompt only when its signature holds.
        expect(seen[0]?.prompt[2]?.content[0]).toEqual({ type: "reasoning", text: reasoning })
      })
    )
  }
}

describe("a hosted MCP approval request", () => {
  const erase = { reasoning: "It is stale", calls: [{ name: "erase", input: { page: 7 }, hosted: true }] }
  const answerIn = (server: LoopbackServer.LoopbackServer) => JSON.stringify(server.requests[1]?.body.input)

  it.scopedLive("waits for a person, and is recorded as started before the approval is sent", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([erase, { calls: [refund()] }, "Done"])
      const provider = Provider.layerModel(responsesAt(server.url))
      const paused = yield* world.run(provider)
      expect(paused).toMatchObject({ pending: [{ kind: "approval", input: { page: 7 } }] })
      expect(server.requests).toHaveLength(1)
      yield* world.decide(paused)
      const second = yield* world.resume(provider, paused)
      expect(answerIn(server)).toContain('"approve":true')
      const kinds = (yield* world.kinds("")).filter((kind) => /^model|^tool.(started|completed)/.test(kind))
      expect(kinds.slice(2)).toEqual(["tool.started", "model.started", "tool.completed", "model.completed"])
      yield* world.decide(second)
      expect(yield* world.resume(provider, second)).toMatchObject({ output: "Done", uncertain: [] })
    })
  )

  it.scopedLive("is not approved a second time once a person says that it has run", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([erase, "Done"])
      const provider = Provider.layerModel(responsesAt(server.url))
      const paused = yield* world.run(provider)
      yield* world.decide(paused)
      const hanging = Provider.layerModel(() => new Promise(() => {}), { provider: "responses" })
      const owner = yield* Effect.fork(world.resume(hanging, paused))
      yield* Effect.repeat(Effect.delay(world.kinds("model.started"), 5), { until: (steps) => steps.length === 2 })
      yield* Fiber.interrupt(owner)
      const uncertain = yield* Harness.recover(world.agent, request).pipe(world.on(provider))
      yield* world.settle(uncertain, { resolution: "done" })
      expect(yield* world.resume(provider, uncertain)).toMatchObject({ status: "succeeded" })
      expect(answerIn(server)).toContain('"approve":false')
    })
  )

  it.scopedLive("is refused when policy denies it", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([erase, "Left alone"])
      const nativePolicy = { mcp__hosted__erase: Policy.deny("never") }
      const agent = Agent.make("wiki", { instructions: "Tidy up.", nativePolicy })
      const outcome = yield* Harness.run(agent, request).pipe(world.on(Provider.layerModel(responsesAt(server.url))))
      expect(outcome).toMatchObject({ output: "Left alone" })
      expect(answerIn(server)).toContain('"approve":false')
    })
  )

  it.scopedLive("is sent once, whatever the retries and fallbacks, and is uncertain if that call fails", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([erase, { error: "server" }])
      const model = Model.fromAdapter(responsesAt(server.url))
      const provider = Provider.layerModel(model.pipe(Model.retry(Schedule.recurs(3)), Model.fallback(model)))
      const paused = yield* world.run(provider)
      yield* world.decide(paused)
      expect(yield* world.resume(provider, paused)).toMatchObject({
        status: "failed",
        uncertain: [{ input: { page: 7 } }]
      })
      expect(server.requests).toHaveLength(2)
    })
  )

  it.scopedLive("is recorded as not run when the run moves to a provider that cannot run it", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const old = yield* LoopbackServer.make([erase])
      const next = yield* LoopbackServer.make(() => "Done")
      const paused = yield* world.run(Provider.layerModel(responsesAt(old.url)))
      yield* world.decide(paused)
      const outcome = yield* world.resume(Provider.layerModel(formats.anthropic(next.url)), paused, true)
      expect(outcome).toMatchObject({ output: "Done", uncertain: [] })
      expect(JSON.stringify(next.requests[0]?.body)).not.toContain("erase")
      const completed = (yield* world.journal()).filter((event) => event.kind === "tool.completed")
      expect(completed).toMatchObject([{ data: { result: { status: "failed" } } }])
    })
  )
})

it.scopedLive("a background response parks the run, and is settled with what the host fetches", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make([{ reasoning: "Due", calls: [refund()] }, "Refunded"])
    const provider = Provider.layerModel(responsesAt(server.url), { model: { config: { background: true } } })
    const collect = Effect.fnUntraced(function* (parked: Parameters<typeof world.settle>[0]) {
      expect(parked).toMatchObject({ pending: [{ kind: "deferred_model" }] })
      const [id = ""] = /resp_\w+/.exec(JSON.stringify(world.paused(parked).pending)) ?? []
      const response = yield* Effect.promise(() => openAiAt(server.url).responses.retrieve(id))
      yield* world.settle(parked, { candidate: yield* Effect.flatten(readBackgroundResponse(response)) })
      return yield* world.resume(provider, parked)
    })
    const asking = yield* collect(yield* world.run(provider))
    yield* world.decide(asking)
    const outcome = yield* collect(yield* world.resume(provider, asking))
    expect(outcome).toMatchObject({ output: "Refunded", usage: { steps: 2, totalTokens: 30, estimated: false } })
    expect(world.ran).toEqual(["refund A1"])
    expect(JSON.stringify(server.requests[1]?.body.input)).toContain("encrypted_content")
  })
)

it.scopedLive("a pause that outlasts the stored response falls back to sending the whole history", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const script = [{ reasoning: "Due", calls: [refund()] }, "Refunded"]
    const at = ({ url }: LoopbackServer.LoopbackServer) =>
      Model.fromAdapter(responsesAt(url, { serverSession: "previous_response_id" })).pipe(
        Model.fallback(Model.fromAdapter(responsesAt(url))),
        Provider.layerModel
      )
    const paused = yield* world.run(at(yield* LoopbackServer.make(script)))
    yield* world.decide(paused)
    const forgetful = yield* LoopbackServer.make(script)
    expect(yield* world.resume(at(forgetful), paused)).toMatchObject({ output: "Refunded" })
    expect(forgetful.requests).toMatchObject([
      { refusal: expect.stringContaining("not found") },
      { refusal: undefined }
    ])
    expect(world.ran).toEqual(["refund A1"])
  })
)
