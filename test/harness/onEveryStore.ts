import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream, TestClock } from "effect"
import { Agent, Audit, Harness, Policy, type RunStore, Tool } from "effect-harness"
import { Replay } from "effect-harness/eval"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, journal, key, makeDesk, paused, refund, request, sam } from "./desk.js"

export type FreshStore = Layer.Layer<RunStore.RunStore, unknown>

const on = (store: FreshStore) => Effect.provide(Layer.provideMerge(Harness.layer, store))

export const tenancySuite = (store: FreshStore) => {
  const rival = { tenantId: "globex", actorId: "kim", runId: "r1" }
  const inSession = { ...request, sessionId: "s" }

  /** Everything that a tenant can ask, and what it is told. */
  const probe = (agent: Agent.Agent, { checkpointId, pendingId }: { checkpointId: string; pendingId: string }) => {
    const operations: Record<
      keyof Omit<Harness.Service, "run" | "stream" | "dispatching" | "upkeep">,
      Effect.Effect<unknown, unknown, unknown>
    > = {
      resume: Harness.resume(agent, { ...rival, checkpointId }),
      resumeStream: Stream.runCollect(Harness.resumeStream(agent, { ...rival, checkpointId })),
      recover: Harness.recover(agent, { ...rival, force: true }),
      retry: Harness.retry(agent, rival),
      retryStream: Stream.runCollect(Harness.retryStream(agent, rival)),
      decide: Harness.decide({ ...rival, pendingId, verdict: "approve" }),
      settle: Harness.settle({ ...rival, pendingId, resolution: "retry" }),
      answer: Harness.answer({ ...rival, pendingId, output: "yes" }),
      send: Harness.send({ ...rival, messageId: "m", text: "hello" }),
      usage: Audit.usage({ tenantId: "globex" }),
      cancel: Harness.cancel(rival),
      awaitDecisions: Effect.orElse(Harness.awaitDecisions(rival), () =>
        Harness.awaitDecisions({ tenantId: "globex", checkpointId })
      ),
      events: Stream.runCollect(Harness.events({ ...rival, follow: true })),
      inspect: Harness.inspect(rival),
      list: Effect.all(
        [{}, { actorId: "sam" }, { sessionId: "s" }].map((by) => Harness.list({ tenantId: "globex", ...by }))
      ),
      inbox: Harness.inbox(rival),
      audit: Effect.zipRight(Stream.runCollect(Audit.exportJsonl({ tenantId: "globex" })), Audit.record(rival)),
      verify: Effect.zipRight(Stream.runCollect(Audit.verifyAll({ tenantId: "globex" })), Audit.verify(rival)),
      remove: Effect.all([
        Audit.removeRun({ ...rival, includeOpen: true }),
        Audit.removeSession({ tenantId: "globex", sessionId: "s", includeOpen: true }),
        Audit.removeTenant({ tenantId: "globex", includeOpen: true })
      ])
    }
    return Effect.forEach(Object.entries(operations), ([name, operation]) =>
      Effect.map(Effect.either(operation), (answer) => [name, JSON.stringify(answer)])
    ).pipe(Effect.map(Object.fromEntries))
  }

  it.effect("to another tenant, every operation answers as if the run did not exist", () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const pause = paused(yield* Harness.run(desk.agent(), inSession))
      const before = yield* journal()
      const answers = yield* probe(desk.agent(), pause)
      expect(Object.keys(answers).length + 4).toBe(Object.keys(yield* Harness.Harness).length)
      expect([yield* journal(), desk.paid]).toEqual([before, []])
      expect(yield* Audit.removeRun({ ...key, includeOpen: true })).toBe(1)
      expect(yield* probe(desk.agent(), pause)).toEqual(answers)
    }).pipe(Effect.provide(calling(refund(25_000))), on(store))
  )

  it.effect("two tenants use the same run and session ids, and share nothing", () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const ours = paused(yield* Harness.run(desk.agent(), inSession))
      yield* Stream.runDrain(Harness.stream(desk.agent(), { ...inSession, tenantId: "globex" }))
      const theirs = paused(yield* Harness.run(desk.agent(), { ...inSession, tenantId: "globex" }))
      expect(yield* Effect.flip(approve(ours.pendingId, rival))).toMatchObject({ _tag: "PendingNotFound" })
      yield* approve(theirs.pendingId, rival)
      const borrowed = Harness.resume(desk.agent(), { ...rival, checkpointId: ours.checkpointId })
      expect(yield* Effect.flip(borrowed)).toMatchObject({ _tag: "RunNotFound" })
      yield* Harness.resume(desk.agent(), { ...rival, checkpointId: theirs.checkpointId })
      expect(desk.paid).toMatchObject([{ tenantId: "globex" }])
      expect((yield* Harness.inspect(key)).pending).toEqual(ours.pending)
    }).pipe(Effect.provide(calling(refund(25_000))), on(store))
  )
}

export const sessionSuite = (store: FreshStore) => {
  const chat = { tenantId: "acme", sessionId: "s" }
  const agent = Agent.make("chat", { instructions: "" })
  const recalling = FakeProvider.layer(
    ({ prompt }) =>
      JSON.stringify(prompt.filter(({ role }) => role === "user"))
        .match(/task-\w/g)
        ?.join(" ") ?? ""
  )
  const turns = [
    ["a", "sam", false],
    ["b", "kim", false],
    ["c", "sam", true],
    ["d", "sam", false],
    ["e", "kim", true]
  ] as const
  const converse = Effect.forEach(turns, ([runId, actorId, sharedSession]) =>
    Harness.run(agent, { ...chat, runId, actorId, sharedSession, task: `task-${runId}` }).pipe(
      Effect.zipLeft(TestClock.adjust("1 second"))
    )
  ).pipe(Effect.provide(recalling))
  const listed = (filter: { actorId?: string } = {}) =>
    Effect.map(Harness.list({ ...chat, ...filter }), ({ runs }) => runs.map(({ runId }) => runId).join(""))

  it.effect("each actor sees their own session of an id, or the shared one if they ask for it", () =>
    Effect.gen(function* () {
      const seen = ["task-a", "task-b", "task-c", "task-a task-d", "task-c task-e"]
      expect(yield* converse).toMatchObject(seen.map((output) => ({ output })))
    }).pipe(on(store))
  )

  it.effect("a paused run blocks its own session, and nobody else's", () =>
    Effect.gen(function* () {
      const run = (runId: string, actorId: string) =>
        Harness.run(makeDesk().agent(), { ...request, ...chat, runId, actorId })
      paused(yield* run("a", "sam"))
      paused(yield* run("b", "kim"))
      expect(yield* Effect.flip(run("c", "sam"))).toMatchObject({ _tag: "SessionBusy" })
    }).pipe(Effect.provide(calling(refund(25_000))), on(store))
  )

  it.effect("lists, replays and deletions find every session of an id, unless given an actor", () =>
    Effect.gen(function* () {
      yield* converse
      expect([yield* listed(), yield* listed({ actorId: "kim" })]).toEqual(["edcba", "eb"])
      const { runs } = yield* Harness.list(chat)
      expect(runs.filter((run) => run.sharedSession).map(({ runId }) => runId)).toEqual(["e", "c"])
      const verdicts = yield* Stream.runCollect(Audit.verifyAll({ ...chat, actorId: "kim" }))
      expect([...verdicts].map(({ runId }) => runId)).toEqual(["e", "b"])
      const replayed = yield* Effect.forEach([{}, { actorId: "sam" }, { sharedSession: true }], (whose) =>
        Effect.map(Replay.loadSession({ ...chat, ...whose }), (runs) => runs.map(([first]) => first?.runId).join(""))
      )
      expect(replayed).toEqual(["adbce", "ad", "ce"])
      expect([yield* Audit.removeSession({ ...chat, actorId: "kim" }), yield* listed()]).toEqual([1, "edca"])
      expect([yield* Audit.removeSession({ ...chat, sharedSession: true }), yield* listed()]).toEqual([2, "da"])
      expect([yield* Audit.removeSession(chat), yield* listed()]).toEqual([2, ""])
    }).pipe(on(store))
  )
}

export const deletionSuite = (store: FreshStore) =>
  it.effect.each([
    ["removeRun", Audit.removeRun(key)],
    ["removeSession", Audit.removeSession({ ...sam, sessionId: "s" })],
    ["prune", Audit.prune({ ...sam, olderThan: "1 hour" })]
  ] as const)("a request that comes again after %s pays nothing, until its tenant is removed", ([, deletion]) =>
    Effect.gen(function* () {
      const { agent, paid } = makeDesk()
      const run = Harness.run(agent(), { ...request, sessionId: "s" })
      yield* run
      yield* TestClock.adjust("1 day")
      expect(yield* deletion).toBe(1)
      expect(yield* Effect.flip(run)).toMatchObject({ _tag: "RunConflict", message: expect.stringMatching(/deleted/) })
      expect(paid).toHaveLength(1)
      yield* Audit.removeTenant(sam)
      expect([(yield* run).status, paid.length]).toEqual(["succeeded", 2])
    }).pipe(Effect.provide(calling(refund(500))), on(store))
  )

const nested = (depth: number) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`)
const sql = "x'); DROP TABLE effect_harness_runs; -- $1 ? %_\\"
const oddTexts = ["a\0b", "\ud800 \udc00", sql, "__proto__", "\ufeff\r\n\u2028😀"]

export const oddInputSuite = (store: FreshStore) => {
  const echo = (output?: () => unknown) => {
    const seen: Array<unknown> = []
    const tool = Tool.fromJsonSchema("echo", {
      description: "",
      inputSchema: { type: "object" },
      effect: "write",
      run: (input) =>
        Effect.as(
          Effect.sync(() => seen.push(input)),
          output?.() ?? input
        )
    })
    return {
      seen,
      agent: Agent.make("echo", {
        instructions: "",
        tools: [tool],
        policy: { echo: output ? Policy.allow : Policy.ask("always") }
      })
    }
  }
  const repeating = (input: unknown) =>
    Effect.provide(
      FakeProvider.layer([
        { calls: [{ name: "echo", input: input as never }] },
        ({ results }) => JSON.stringify(results[0])
      ])
    )

  it.effect.each(oddTexts)("%j round-trips in a task, an argument, a key, a reason and a result", (text) => {
    const input = JSON.parse(`{${JSON.stringify(text)}:{"polluted":${JSON.stringify(text)}}}`)
    return Effect.gen(function* () {
      const { seen, agent } = echo()
      const pause = paused(yield* Harness.run(agent, { ...request, task: text }))
      yield* approve(pause.pendingId, { reason: text })
      const outcome = yield* Harness.resume(agent, pause.resume)
      expect(JSON.stringify(seen)).toBe(JSON.stringify([input]))
      expect(outcome).toMatchObject({ output: JSON.stringify({ status: "completed", output: input }) })
      expect(yield* Audit.record(key)).toMatchObject({
        task: text,
        calls: [{ approvals: [{ answer: { reason: text } }] }]
      })
      expect({}).not.toHaveProperty("polluted")
    }).pipe(repeating(input), on(store))
  })

  it.effect.each([sql, "__proto__", "😀 é/../", " "])("%j works as every id", (id) =>
    Effect.gen(function* () {
      const { agent } = echo()
      const ids = { tenantId: id, runId: id, actorId: id, sessionId: id }
      const { pendingId, checkpointId } = paused(yield* Harness.run(agent, { ...ids, task: "" }))
      yield* approve(pendingId, { tenantId: id, runId: id })
      expect(yield* Harness.resume(agent, { ...ids, checkpointId })).toMatchObject({ status: "succeeded" })
      expect((yield* Harness.list(ids)).runs).toMatchObject([ids])
    }).pipe(repeating({}), on(store))
  )

  it.effect.each(["a\0b", "\ud800", "a\nb", "", "x".repeat(257)])("%j is refused as an id, by field", (id) =>
    Effect.gen(function* () {
      for (const field of ["tenantId", "runId", "actorId", "sessionId"]) {
        const error = yield* Effect.flip(Harness.run(echo().agent, { ...request, [field]: id }))
        expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining(field) })
      }
      expect(yield* Effect.flip(Harness.list({ tenantId: id }))).toMatchObject({ _tag: "InvalidRequest" })
    }).pipe(repeating({}), on(store))
  )

  it.effect.each([100, 10_000])("arguments nested %i deep go back to the model as an error", (depth) =>
    Effect.gen(function* () {
      const { seen, agent } = echo()
      expect(yield* Harness.run(agent, request)).toMatchObject({ output: expect.stringMatching(/"failed".*nested/) })
      expect([seen, (yield* Harness.inspect(key)).status]).toEqual([[], "succeeded"])
    }).pipe(repeating({ deep: nested(depth) }), on(store))
  )

  it.effect.each([
    ["100 deep", () => nested(100), "[[[["],
    ["10,000 deep", () => nested(10_000), "cannot be written as JSON"],
    ["a BigInt", () => 9_007_199_254_740_993n, "9007199254740993"]
  ] as const)("a write whose result is %s is still recorded as done", ([, output, shown]) =>
    Effect.gen(function* () {
      const outcome = yield* Harness.run(echo(output).agent, request)
      expect(outcome).toMatchObject({ output: expect.stringContaining(shown) })
      expect((yield* Audit.record(key)).calls[0]?.result?.status).toBe("completed")
    }).pipe(repeating({}), on(store))
  )

  it.effect("an output nested 10,000 deep fails the run with the reason", () =>
    Effect.gen(function* () {
      const agent = Agent.make("deep", { instructions: "", output: Schema.Struct({ deep: Schema.Unknown }) })
      const provider = FakeProvider.layer(() => `{"deep":${"[".repeat(10_000)}${"]".repeat(10_000)}}`)
      const outcome = yield* Effect.provide(Harness.run(agent, { ...sam, runId: "r1", task: "" }), provider)
      expect(outcome).toMatchObject({ error: { _tag: "InvalidOutput", message: expect.stringContaining("nested") } })
    }).pipe(on(store))
  )
}
