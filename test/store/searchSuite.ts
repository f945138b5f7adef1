import { expect, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import { Agent, Audit, Harness, Policy, type RunRequest } from "effect-harness"
import { FakeProvider, type Turn } from "effect-harness/testing"
import { approve, calling, key, lookup, makeDesk, paused, refund, request, sam } from "../harness/desk.js"
import type { FreshStore } from "../harness/onEveryStore.js"

const { tenantId } = sam
// A call of the fake model, with 10 tokens in and 5 out, costs $1 or $2.
const prices = { small: { input: 50_000, output: 100_000 }, large: { input: 100_000, output: 200_000 } }
const plain = (name = "plain") => Agent.make(name, { instructions: "" })
const answering = (model: string, ...turns: Array<Turn | string>) =>
  Effect.provide(FakeProvider.layer(turns, { model: { id: model } }))
const at = (time: string) => TestClock.setTime(Date.parse(time))

const harness = Effect.serviceFunctions(Harness.Harness)
type Filters = Omit<Harness.ListRequest, "tenantId">
type Period = Omit<Parameters<typeof harness.usage>[0], "tenantId">

const found = (filters: Filters = {}) =>
  Effect.map(Harness.list({ tenantId, ...filters }), ({ runs }) => runs.map(({ runId }) => runId).join(""))

const costs = (period: Period) =>
  Effect.map(harness.usage({ tenantId, ...period }), ({ groups }) =>
    groups.map(({ key, costUsd }) => `${key} ${costUsd}`)
  )

const summary = Effect.map(Harness.list({ tenantId }), ({ runs }) => runs[0])

const odd = { "a\0'\"": "\ud800".repeat(4_096) }
const tickets: Array<Partial<RunRequest> & { runId: string; agent?: string }> = [
  { runId: "a", metadata: { customer: "c1", plan: "gold" } },
  { runId: "b", metadata: { customer: "c2", plan: "gold" }, actorId: "kim" },
  { runId: "c", metadata: { customer: "c1", ...odd }, agent: "billing" },
  { runId: "d", metadata: { customerc: "1" } },
  { runId: "e", metadata: { customer: "c1" }, tenantId: "globex" }
]

/** One each day from the first of December. */
const fileTickets = Effect.forEach(tickets, ({ agent, ...ticket }, day) =>
  Effect.zipRight(at(`2026-12-0${day + 1}`), Harness.run(plain(agent), { ...request, ...ticket }))
).pipe(answering("small", "Done"))

/** Search, summaries and usage, through the harness. */
export const searchSuite = (store: FreshStore) => {
  const services = Effect.provide(Layer.provideMerge(Harness.layerWith({ prices }), store))

  it.effect("finds a tenant's runs by metadata, agent, actor and time, page by page", () =>
    Effect.gen(function* () {
      yield* fileTickets
      const cases: Array<[Filters, string]> = [
        [{ metadata: { customer: "c1" } }, "ca"],
        [{ metadata: { plan: "gold", customer: "c1" } }, "a"],
        [{ metadata: { customer: "C1" } }, ""],
        [{ metadata: odd }, "c"],
        [{ metadata: { plan: "gold" }, actorId: "kim" }, "b"],
        [{ agent: "billing" }, "c"],
        [{ from: "2026-12-02", to: new Date("2026-12-04") }, "cb"],
        [{ from: Date.UTC(2026, 11, 2) + 1 }, "dc"],
        [{ to: "2026-12-02T01:00:00.001+01:00" }, "ba"]
      ]
      for (const [filters, runIds] of cases) expect([filters, yield* found(filters)]).toEqual([filters, runIds])
      const page = { metadata: { customer: "c1" }, limit: 1 }
      expect(yield* found({ ...page, cursor: (yield* Harness.list({ tenantId, ...page })).nextCursor })).toBe("a")
    }).pipe(services)
  )

  it.effect("removes by the same filters, and refuses one that it would have to guess at", () =>
    Effect.gen(function* () {
      yield* fileTickets
      const unclear = [
        ...["2026-02-30", "2026-12-02T10:00", "12/02/2026", "", Number.NaN, new Date("?"), null].map((to) => ({ to })),
        { from: "2026-12-02", to: "2026-12-01" },
        { metadata: {} },
        { metadata: { customer: undefined } },
        { runId: "a", forgetUsage: true }
      ]
      for (const filters of unclear) {
        expect(yield* Effect.flip(harness.remove({ tenantId, ...(filters as object) }))).toMatchObject({
          _tag: "InvalidRequest"
        })
      }
      expect(yield* harness.remove({ tenantId, metadata: { customer: "c1" }, to: "2026-12-03" })).toMatchObject({
        removed: 1
      })
      yield* harness.remove({ tenantId, actorId: "kim", forgetUsage: true })
      yield* harness.remove({ tenantId, actorId: "kim", runId: "d" })
      expect([yield* found(), yield* found({ metadata: { plan: "gold" } })]).toEqual(["c", ""])
      expect([yield* costs({ by: "actor" }), yield* costs({ by: "model" })]).toEqual([["sam 3"], ["small 4"]])
    }).pipe(services)
  )

  it.effect("a summary has the start of the task, the cost, and only the writes that took effect", () =>
    Effect.gen(function* () {
      const agent = makeDesk().agent({
        rule: ({ input }) =>
          input.cents === 1 ? Policy.deny("no") : input.cents > 10_000 ? Policy.ask("much") : Policy.allow,
        afterPaying: (attempt) => (attempt === 3 ? Effect.fail("no answer") : Effect.void)
      })
      const pause = paused(yield* Harness.run(agent, { ...request, task: `\0${"😀".repeat(5_000)}` }))
      const start = expect.stringMatching(/^\0(😀){99}… /u)
      expect(yield* summary).toMatchObject({ task: start, costUsd: 1, writes: 1 })
      yield* approve(pause.pendingId)
      const doubt = paused(yield* Harness.resume(agent, pause.resume))
      expect((yield* Harness.inbox({ tenantId })).runs).toMatchObject([{ writes: 2 }])
      yield* Harness.settle({ ...key, actorId: "kim", pendingId: doubt.pendingId, resolution: "done" })
      yield* Harness.resume(agent, doubt.resume)
      const done = { status: "succeeded", task: expect.stringContaining("😀"), costUsd: 2, writes: 3 }
      expect([yield* summary, yield* Harness.inspect(key)]).toMatchObject([done, done])
    }).pipe(
      answering("small", { calls: [lookup(), refund(1), refund(2), refund(25_000), refund(3)] }, "Done"),
      services
    )
  )

  it.effect("usage is the sum over the audit records, with a run that spans two months in both", () =>
    Effect.gen(function* () {
      const agent = makeDesk().agent()
      const turns = answering("large", { calls: [refund(25_000)] }, "Done")
      yield* at("2026-11-30T23:59:59.999Z")
      const pause = paused(yield* turns(Harness.run(agent, request)))
      yield* at("2026-12-01")
      yield* approve(pause.pendingId)
      yield* turns(Harness.resume(agent, pause.resume))
      const usage = {
        inputTokens: 900,
        cachedInputTokens: 300,
        cacheWriteTokens: 200,
        outputTokens: 80,
        reasoningTokens: 30
      }
      const kims = (runId: string) => Harness.run(plain(), { ...request, runId, actorId: "kim" })
      yield* answering("unlisted", { text: "Done", usage })(kims("r2"))
      yield* answering("small", { error: "auth" })(kims("r3"))

      const records = yield* Effect.forEach(["r1", "r2", "r3"], (runId) => Audit.record({ tenantId, runId }))
      const sum = (name: keyof typeof usage | "totalTokens" | "costUsd" | "steps") =>
        records.reduce((total, record) => total + (record.usage[name] ?? 0), 0)
      const counts = [...(Object.keys(usage) as Array<keyof typeof usage>), "totalTokens", "costUsd"] as const
      const total = {
        ...Object.fromEntries(counts.map((name) => [name, sum(name)])),
        calls: sum("steps"),
        unpricedCalls: 1,
        unpricedTokens: 980
      }
      for (const by of ["day", "actor", "agent", "model"] as const) {
        expect((yield* harness.usage({ tenantId, by })).total).toEqual(total)
      }
      expect(yield* costs({})).toEqual(["2026-11-30 2", "2026-12-01 2"])
      expect(yield* costs({ by: "actor", from: "2026-11-01", to: "2026-12-01" })).toEqual(["sam 2"])
      expect(yield* costs({ by: "model", from: "2026-12-01" })).toEqual(["large 2", "small 0", "unlisted 0"])
      expect((yield* harness.usage({ tenantId: "globex" })).total.calls).toBe(0)
    }).pipe(services)
  )

  it.effect("a period of usage is whole days, or ends now", () =>
    Effect.gen(function* () {
      yield* fileTickets
      yield* at("2026-12-04T12:00Z")
      expect(yield* costs({ by: "model", from: 0, to: "2026-12-02T23:59:59Z" })).toEqual(["small 2"])
      for (const to of ["2026-12-04T12:00Z", "9999-12-31T12:00Z"]) {
        expect(yield* costs({ by: "model", to })).toEqual(["small 4"])
      }
      for (const period of [{ from: "2026-12-02T00:00+01:00" }, { to: "2026-12-02T12:00Z" }]) {
        expect((yield* Effect.flip(costs(period))).message).toMatch(/by days in UTC/)
      }
    }).pipe(services)
  )

  it.effect("a subagent's calls count once and as its own, and its writes in its root's summary", () =>
    Effect.gen(function* () {
      const payer = makeDesk().agent({ name: "payer" })
      const provider = FakeProvider.layer([{ calls: [refund(1), refund(2)] }, "Paid"], { model: { id: "large" } })
      const desk = Agent.make("desk", {
        instructions: "",
        tools: [Agent.asTool(payer, { description: "Pays", provider })]
      })
      yield* answering(
        "small",
        { calls: [{ name: "payer", input: { task: "Pay" } }] },
        "Done"
      )(Harness.run(desk, request))
      expect((yield* Harness.list({ tenantId })).runs).toMatchObject([{ runId: "r1", costUsd: 6, writes: 2 }])
      expect((yield* Harness.list({ tenantId, rootId: "r1" })).runs).toMatchObject([
        { agent: "payer", rootId: "r1", task: "Pay", costUsd: 4, writes: 2 }
      ])
      expect(yield* costs({ by: "agent" })).toEqual(["desk 2", "payer 4"])
    }).pipe(services)
  )

  it.effect("calls before and after a handoff count for the agent that made them", () =>
    Effect.gen(function* () {
      yield* Harness.run(Agent.make("desk", { instructions: "", handoffs: [plain("billing")] }), request)
      const { groups } = yield* harness.usage({ tenantId, by: "agent" })
      expect(groups).toMatchObject([
        { key: "billing", calls: 1 },
        { key: "desk", calls: 1 }
      ])
      expect(yield* summary).toMatchObject({ agent: "desk", writes: 0 })
      expect((yield* summary)?.costUsd).toBeUndefined()
    }).pipe(Effect.provide(calling({ name: "transfer_to_billing", input: {} })), services)
  )
}
