import { expect, it } from "@effect/vitest"
import { Effect, Logger, LogLevel, Schema, TestClock } from "effect"
import { Agent, Audit, Harness, Policy, Quota, RunStore, StoreError, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  elapsing,
  inMemory,
  key,
  makeHold,
  paused,
  request,
  sam,
  through,
  withStatus
} from "../harness/desk.js"

const Input = Schema.Struct({ customer: Schema.String, cents: Schema.Int })
const daily = Quota.make("refunds", { max: 1_000, per: "day" })

const makeBank = (
  options: {
    quota?: Quota.Quota
    takes?: Quota.Rule<typeof Input.Type>
    rule?: Policy.Decision
    effect?: "read" | "idempotent" | "write"
    ends?: (cents: number, attempt: number) => Effect.Effect<unknown, unknown>
  } = {}
) => {
  const { quota = daily, rule = Policy.allow, effect = "write", ends = () => Effect.void } = options
  const attempts: Array<number> = []
  const refund = Tool.make("refund", {
    description: "",
    input: Input,
    effect,
    run: ({ cents }) => Effect.suspend(() => ends(cents, attempts.push(cents)))
  })
  const agent = Agent.make("bank", {
    instructions: "",
    tools: [refund],
    policy: { refund: rule },
    quotas: {
      refund: options.takes ?? (({ input }) => Quota.take(quota, { key: input.customer, amount: input.cents }))
    }
  })
  let count = 0
  const script = (amounts: Array<number>, customer = "c1") =>
    Effect.provide(
      FakeProvider.layer([
        { calls: amounts.map((cents) => ({ name: "refund", input: { customer, cents } })) },
        ({ results }) => results.map(({ status }) => status).join()
      ])
    )
  const run = (amounts: Array<number>, { customer = "c1", tenantId = "acme" } = {}) =>
    Effect.suspend(() => script(amounts, customer)(Harness.run(agent, { ...request, tenantId, runId: `r${++count}` })))
  const pay = (cents: number, whose = {}) =>
    Effect.map(run([cents], whose), (outcome) => withStatus("succeeded", outcome).output)
  return { agent, attempts, run, pay, script }
}

it.effect("a quota holds for each tenant and key, and its refusal is a policy decision", () =>
  Effect.gen(function* () {
    const { pay } = makeBank()
    expect(yield* Effect.all([pay(600), pay(401), pay(400), pay(1), pay(0)])).toEqual([
      "completed",
      "denied",
      "completed",
      "denied",
      "completed"
    ])
    expect(yield* Effect.all([pay(1_000, { customer: "c2" }), pay(1_000, { tenantId: "globex" })])).toEqual([
      "completed",
      "completed"
    ])
    expect((yield* Audit.record({ ...key, runId: "r2" })).calls[0]?.decisions).toMatchObject([
      { verdict: "deny", rule: "quota:refunds", reason: expect.stringContaining("400 of 1000") }
    ])
  }).pipe(inMemory())
)

it.effect("racing runs pay exactly the quota, although each has seen room", () =>
  Effect.gen(function* () {
    const { pay, attempts } = makeBank()
    const slow = through((store) => ({ counters: (query) => Effect.zipLeft(store.counters(query), Effect.yieldNow()) }))
    yield* slow(
      Effect.all(
        Array.from({ length: 40 }, () => pay(100)),
        { concurrency: "unbounded" }
      )
    )
    expect(attempts).toHaveLength(10)
  }).pipe(inMemory())
)

it.effect.each(["read", "write"] as const)("the %ss of one batch count against each other", (effect) =>
  Effect.gen(function* () {
    expect(yield* makeBank({ effect }).run([600, 600, 400])).toMatchObject({ output: "completed,denied,completed" })
  }).pipe(inMemory())
)

it.effect("a quota adds no commit", () =>
  Effect.gen(function* () {
    let appends = 0
    const counting = through((store) => ({ append: (append) => Effect.tap(store.append(append), () => appends++) }))
    yield* counting(makeBank({ takes: () => undefined }).pay(1, { tenantId: "globex" }))
    const without = appends
    yield* counting(makeBank().pay(1))
    expect(appends).toBe(2 * without)
  }).pipe(inMemory())
)

it.effect("a rejected call gives its amount back, and a deleted run's stays counted", () =>
  Effect.gen(function* () {
    const { pay } = makeBank({
      ends: (cents) => (cents === 900 ? Effect.fail(new Tool.Rejected("no order")) : Effect.void)
    })
    expect(yield* Effect.all([pay(900), pay(1_000)])).toEqual(["failed", "completed"])
    yield* Audit.removeRun({ ...key, runId: "r2" })
    expect(yield* pay(1)).toBe("denied")
  }).pipe(inMemory())
)

it.effect("pruning drops the counters of past months, and none that still holds", () =>
  Effect.gen(function* () {
    const ever = Quota.make("refunds", { max: 1_000, per: "ever" })
    const { pay } = makeBank({
      takes: ({ input }) => Quota.take(input.customer === "c1" ? daily : ever, { amount: input.cents })
    })
    const { exportItems } = yield* RunStore.RunStore
    // Counters come on the page after the runs.
    const windows = exportItems({ limit: 100 }).pipe(
      Effect.flatMap((page) => (page.next ? exportItems({ limit: 100, after: page.next }) : Effect.succeed(page))),
      Effect.map(({ items }) =>
        items.flatMap((item) => (item._tag === "Counter" ? item.counter.split("/", 1) : [])).sort()
      )
    )
    yield* TestClock.setTime(Date.UTC(2026, 0, 31))
    yield* Effect.all([pay(1_000), pay(1_000, { customer: "c2" })])
    yield* TestClock.setTime(Date.UTC(2026, 2, 1))
    yield* pay(1_000)
    yield* Audit.prune({ tenantId: "acme", olderThan: "60 days" })
    expect(yield* windows).toEqual(["2026-01-31", "2026-03-01", "ever"])
    yield* (yield* Harness.Harness).remove({ tenantId: "acme", updatedBefore: Number.MAX_SAFE_INTEGER })
    expect(yield* windows).toEqual(["2026-03-01", "ever"])
    expect(yield* Effect.all([pay(1), pay(1, { customer: "c2" })])).toEqual(["denied", "denied"])
  }).pipe(inMemory())
)

it.effect.each(["paused", "cancelled", "retried"])(
  "an uncertain write of a %s run counts until it is known to have failed, and is given back once",
  (state) =>
    Effect.gen(function* () {
      const { run, pay, agent, script } = makeBank({
        ends: (cents) => (cents === 900 ? Effect.fail("timeout") : Effect.void)
      })
      let { pendingId, runId, resume } = paused(yield* run([900]))
      if (state === "cancelled") yield* Harness.cancel(key)
      if (state === "retried") {
        yield* Harness.settle({ ...key, actorId: "kim", pendingId, resolution: "retry" })
        yield* Effect.provide(Harness.resume(agent, resume), FakeProvider.layerEvents([]))
        ;({ pendingId, runId } = paused(yield* script([900])(Harness.retry(agent, { ...key, ...sam }))))
      }
      expect(yield* pay(200)).toBe("denied")
      for (const _ of [1, 2]) yield* Harness.settle({ ...key, runId, actorId: "kim", pendingId, resolution: "failed" })
      expect(yield* Effect.all([pay(1_000), pay(1)])).toEqual(["completed", "denied"])
    }).pipe(inMemory())
)

it.effect("another attempt does not count twice", () =>
  Effect.gen(function* () {
    const { pay } = makeBank({
      effect: "idempotent",
      ends: (_, attempt) => (attempt === 1 ? Effect.fail("timeout") : Effect.void)
    })
    expect(yield* Effect.all([pay(600), pay(400), pay(1)])).toEqual(["completed", "completed", "denied"])
  }).pipe(inMemory())
)

const byCfo = Quota.make("refunds", {
  max: 1_000,
  per: "day",
  whenReached: Policy.ask({ reason: "over the day's", roles: ["cfo"] })
})

it.effect("an approval lets that one call exceed the quota", () =>
  Effect.gen(function* () {
    const { run, agent, script, attempts } = makeBank({ quota: byCfo })
    const pause = paused(yield* run([1_500]))
    yield* approve(pause.pendingId, { roles: ["cfo"] })
    withStatus("succeeded", yield* script([1_500])(Harness.resume(agent, pause.resume)))
    paused(yield* run([1]))
    expect(attempts).toEqual([1_500])
  }).pipe(inMemory())
)

it.effect("a yes that was given while there was room does not exceed it, and both terms have to be met", () =>
  Effect.gen(function* () {
    const { run, agent, script, attempts } = makeBank({
      quota: byCfo,
      rule: Policy.ask({ reason: "money", roles: ["finance"] })
    })
    const [first, second] = [paused(yield* run([600])), paused(yield* run([600]))]
    for (const { runId, pendingId } of [first, second]) yield* approve(pendingId, { runId, roles: ["finance", "cfo"] })
    yield* script([600])(Harness.resume(agent, first.resume))
    const again = paused(yield* script([600])(Harness.resume(agent, second.resume)))
    expect([again.pending, attempts]).toMatchObject([[{ terms: { roles: ["cfo"] } }], [600]])
    yield* approve(again.pendingId, { runId: "r2", actorId: "cal", roles: ["cfo"] })
    withStatus("succeeded", yield* script([600])(Harness.resume(agent, again.resume)))

    const third = paused(yield* run([600]))
    expect(yield* Effect.flip(approve(third.pendingId, { runId: "r3", roles: ["cfo"] }))).toMatchObject({
      reason: "missing_role"
    })
    yield* approve(third.pendingId, { runId: "r3", roles: ["finance"] })
    expect(paused(yield* script([600])(Harness.resume(agent, third.resume))).pending).toMatchObject([
      { terms: { roles: ["cfo"] } }
    ])
  }).pipe(inMemory())
)

it.effect("whoever let a call exceed the quota cannot have it made again without the rule's approvers", () =>
  Effect.gen(function* () {
    const { run, agent, script, attempts } = makeBank({
      quota: byCfo,
      rule: Policy.ask({ reason: "money", roles: ["finance"], approvers: 2 }),
      ends: () => Effect.fail("timeout")
    })
    const resume = (pause: ReturnType<typeof paused>) =>
      Effect.map(script([1_500])(Harness.resume(agent, pause.resume)), paused)
    const first = paused(yield* run([1_500]))
    for (const actorId of ["kim", "lee"]) yield* approve(first.pendingId, { actorId, roles: ["finance"] })
    const second = yield* resume(first)
    const cal = { ...key, actorId: "cal", roles: ["cfo"] }
    yield* approve(second.pendingId, cal)
    const doubt = yield* resume(second)
    yield* Harness.settle({ ...cal, pendingId: doubt.pendingId, resolution: "retry" })
    expect([(yield* resume(doubt)).pending, attempts]).toMatchObject([[{ terms: { approvers: 2 } }], [1_500]])
  }).pipe(inMemory())
)

it.effect("a run that cannot read a full quota neither pays nor spins", () =>
  Effect.gen(function* () {
    let reads = 0
    const blind = through((store) => ({
      counters: (query) =>
        Effect.suspend(() =>
          ++reads > 5 ? store.counters(query) : new StoreError({ operation: "counters", message: "down" })
        )
    }))
    const { pay } = makeBank()
    yield* pay(1_000)
    const paying = yield* Effect.fork(blind(pay(1)))
    yield* TestClock.adjust("2 seconds")
    expect(reads).toBe(3)
    yield* TestClock.adjust("3 seconds")
    expect(yield* paying).toBe("denied")
  }).pipe(Logger.withMinimumLogLevel(LogLevel.None), inMemory())
)

it.effect("takes of one counter in one call add up", () =>
  Effect.gen(function* () {
    const { pay } = makeBank({ takes: ({ input }) => [1, 2].map(() => Quota.take(daily, { amount: input.cents })) })
    expect(yield* Effect.all([pay(501), pay(500), pay(1)])).toEqual(["denied", "completed", "denied"])
  }).pipe(inMemory())
)

it.effect("a call takes all of its quotas or none", () =>
  Effect.gen(function* () {
    const twice = Quota.make("count", { max: 2, per: "ever" })
    const { pay } = makeBank({ takes: ({ input }) => [Quota.take(daily, { amount: input.cents }), Quota.take(twice)] })
    expect(yield* Effect.all([pay(900), pay(200), pay(50), pay(50)])).toEqual([
      "completed",
      "denied",
      "completed",
      "denied"
    ])
  }).pipe(inMemory())
)

it.effect.each([
  () => Quota.take(daily, { amount: -1 }),
  () => Quota.take(daily, { amount: 0.5 }),
  () => Quota.take(daily, { key: undefined as never }),
  () => daily as never,
  () => [Quota.take(daily), Quota.take(byCfo)],
  () => [1, 2].map(() => Quota.take(byCfo, { amount: Number.MAX_SAFE_INTEGER })),
  () => Promise.reject(new Error("no"))
])("a quota that cannot be worked out denies (%#)", (takes) =>
  Effect.map(makeBank({ takes }).pay(1), (status) => expect(status).toBe("denied")).pipe(inMemory())
)

it.effect.each([
  // New York's clocks go forward on 8 March 2026, and back on 1 November.
  ["day", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"],
  ["day", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"],
  ["hour", "2026-11-01T05:00:00Z", "2026-11-01T06:00:00Z"],
  ["hour", "2026-03-08T06:00:00Z", "2026-03-08T07:00:00Z"],
  ["month", "2026-03-01T05:00:00Z", "2026-04-01T04:00:00Z"]
] as const)("a %s that begins at %s turns over at %s", ([per, from, to]) =>
  Effect.gen(function* () {
    const { pay } = makeBank({ quota: Quota.make("refunds", { max: 1, per, timeZone: "America/New_York" }) })
    const times = [Date.parse(from) - 1, Date.parse(from), Date.parse(to) - 1, Date.parse(to)]
    const results = yield* Effect.forEach(times, (time) => Effect.zipRight(TestClock.setTime(time), pay(1)))
    expect(results).toEqual(["completed", "completed", "denied", "completed"])
  }).pipe(inMemory())
)

it.each([{ per: "week" }, { max: -1 }, { timeZone: "Mars/Base" }, { whenReached: Policy.allow }, { limit: 1 }])(
  "%j is refused",
  (options) => expect(() => Quota.make("q", { max: 1, per: "day", ...options } as never)).toThrow(/Quota q/)
)

/** A limited run that has taken 600 for a refund which is uncertain, and the two ways of dealing with that. */
const inDoubt = Effect.gen(function* () {
  const bank = makeBank({ ends: (_, attempt) => (attempt === 1 ? Effect.never : Effect.void) })
  const script = bank.script([600])
  const run = script(Harness.run(bank.agent, { ...request, runId: "old", budget: { maxDuration: 1_000 } }))
  const [lost] = withStatus("limited", yield* elapsing(6_000)(run)).uncertain
  const ops = { ...key, runId: "old", actorId: "ops" }
  const settle = (runId: string, pendingId: string) =>
    Effect.match(Harness.settle({ ...ops, runId, pendingId, resolution: "failed" }), {
      onSuccess: () => "settled",
      onFailure: (error) => ("reason" in error ? error.reason : error._tag)
    })
  return {
    retry: script(Harness.retry(bank.agent, { ...ops, budget: {} })),
    settle,
    settleOld: settle("old", lost?.id ?? ""),
    expectOneQuota: Effect.map(Effect.all([bank.pay(1_000), bank.pay(1)]), (results) =>
      expect(results).toEqual(["completed", "denied"])
    )
  }
})

const atAppendOf = (kind: string, first: Effect.Effect<unknown, StoreError>) =>
  through((store) => ({
    append: (append: RunStore.Append) =>
      Effect.zipRight(append.kinds?.includes(kind) ? first : Effect.void, store.append(append))
  }))
const withoutHandOver = atAppendOf("run.continued", Effect.interrupt)

it.effect("a write that is settled just before its successor is stored gives its amount back once", () =>
  Effect.gen(function* () {
    const { retry, settleOld, expectOneQuota } = yield* inDoubt
    const hold = yield* makeHold
    const retrying = yield* Effect.fork(atAppendOf("run.started", hold.here())(retry))
    yield* hold.reached
    expect(yield* settleOld).toBe("settled")
    yield* hold.release
    expect(yield* retrying).toMatchObject({ output: "failed", uncertain: [] })
    yield* expectOneQuota
  }).pipe(inMemory())
)

it.effect.each(["kept", "deleted"])(
  "a settlement that is stored just after a successor is refused, and so it is once that is %s",
  (fate) =>
    Effect.gen(function* () {
      const { retry, settle, settleOld, expectOneQuota } = yield* inDoubt
      const hold = yield* makeHold
      const settling = yield* Effect.fork(atAppendOf("effect.settled", hold.here())(settleOld))
      yield* hold.reached
      yield* Effect.exit(withoutHandOver(retry))
      const [next] = (yield* Harness.inbox(sam)).runs.filter(({ runId }) => runId !== "old")
      yield* TestClock.adjust("1 minute")
      expect(yield* settle(next?.runId ?? "", next?.pending[0]?.id ?? "")).toBe("settled")
      if (fate === "deleted") yield* Audit.removeRun({ ...key, runId: next?.runId ?? "", includeOpen: true })
      yield* hold.release
      expect([yield* settling, yield* settleOld, (yield* Harness.inbox(sam)).runs]).toEqual([
        "run_ended",
        "run_ended",
        []
      ])
      yield* expectOneQuota
    }).pipe(inMemory())
)
