import { expect, it } from "@effect/vitest"
import { Chunk, Effect, Exit, Layer, Logger, Redacted, Scope, Stream, TestClock } from "effect"
import { Audit, Harness, RunStore, Subscription } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, inMemory, journal, key, makeDesk, paused, refund, request } from "../harness/desk.js"
import { makeTeam, teamScript } from "../teams/team.js"

const quietly = Effect.provide(Layer.merge(calling(refund(500)), Logger.remove(Logger.defaultLogger)))
const keyed = { keys: [{ id: "k1", secret: Redacted.make("0123456789abcdef") }] }
const run = (runId = "r1") => Harness.run(makeDesk().agent(), { ...request, runId })
const pass = (millis: number) => TestClock.adjust(millis)
const deadLetters = Effect.map(Stream.runCollect(Subscription.deadLetters({ name: "s" })), Chunk.toArray)

/** Starts a sender, and gives what it has delivered and a way to stop it. */
const sender = Effect.fnUntraced(function* (options: Partial<Subscription.Options> = {}) {
  const delivered: Array<Subscription.Delivery> = []
  const handle: Subscription.Options["handle"] = (delivery) =>
    Effect.andThen(options.handle?.(delivery) ?? Effect.void, () => delivered.push(delivery))
  const scope = yield* Effect.acquireRelease(Scope.make(), (scope) => Scope.close(scope, Exit.void))
  yield* Layer.buildWithScope(Subscription.layer({ name: "s", ...options, handle }), scope)
  return { delivered, stop: Scope.close(scope, Exit.void) }
})

it.scoped("gives each event of the listed kinds once, under its entry's hash", () =>
  Effect.gen(function* () {
    yield* run("before")
    const { delivered } = yield* sender({ kinds: ["tool.started", "run.completed"] })
    const { head } = yield* run()
    yield* pass(25_000)
    const events = (yield* journal()).filter(({ kind }) => kind === "tool.started" || kind === "run.completed")
    expect(delivered).toMatchObject(events.map((event) => ({ tenantId: "acme", event, attempt: 1 })))
    expect(delivered[1]?.id).toBe(head.hash)
  }).pipe(quietly, inMemory())
)

it.scoped("a subagent's ask is heard once, and can be answered with the ids in its event", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    yield* Layer.build(
      Subscription.layer({
        name: "approver",
        kinds: ["approval.requested"],
        handle: ({ tenantId, event }) => approve(event.data.pendingId, { tenantId, runId: event.runId })
      })
    )
    const { delivered } = yield* sender({ kinds: ["approval.requested"] })
    const { resume } = paused(yield* Harness.run(desk, request))
    yield* pass(1_000)
    yield* Harness.resume(desk, resume)
    expect([delivered.length, cents()]).toEqual([1, [25_000]])
  }).pipe(Effect.provide(FakeProvider.layer(teamScript("pay 25000"))), inMemory())
)

it.scoped.each([
  ["fails", Effect.fail("down")],
  ["throws", Effect.die(new Error("bug"))],
  ["interrupts itself", Effect.interrupt],
  ["hangs", Effect.never]
] as const)("a handler that %s for one run holds up only that run's later events", ([, fault]) =>
  Effect.gen(function* () {
    let isDown = true
    const troubled = yield* sender({ handle: ({ event }) => (isDown && event.runId === "r1" ? fault : Effect.void) })
    const other = yield* sender({ name: "other" })
    yield* Effect.zipRight(run("r1"), run("r2"))
    const [first, second] = [yield* journal(), yield* journal({ ...key, runId: "r2" })]
    yield* pass(5_000)
    expect(troubled.delivered.map(({ event }) => event)).toEqual(second)
    expect(other.delivered).toHaveLength(first.length + second.length)
    isDown = false
    yield* pass(20_000)
    expect(troubled.delivered.map(({ event }) => event)).toEqual([...second, ...first])
  }).pipe(quietly, inMemory())
)

it.scoped("the next sender at once takes up what one that stopped had in hand, and what came between them", () =>
  Effect.gen(function* () {
    const hung = yield* sender({ kinds: ["run.completed"], handle: () => Effect.never })
    yield* run("r1")
    yield* pass(1_000)
    yield* hung.stop
    yield* run("r2")
    const { delivered } = yield* sender({ kinds: ["run.completed"] })
    yield* pass(1)
    expect(delivered.map(({ event }) => event.runId).sort()).toEqual(["r1", "r2"])
  }).pipe(quietly, inMemory())
)

it.scoped(
  "backs off up to the cap, then keeps a dead letter, which pruning waits for and which can be sent again",
  () =>
    Effect.gen(function* () {
      const tried: Array<number> = []
      let isDown = true
      const { delivered } = yield* sender({
        kinds: ["run.completed"],
        maxAttempts: 5,
        maxBackoff: "3 seconds",
        handle: () =>
          Effect.flatMap(TestClock.currentTimeMillis, (now) =>
            isDown && tried.push(now) ? Effect.fail(new Error("down")) : Effect.void
          )
      })
      const { head } = yield* run()
      yield* pass(30_000)
      expect(tried.slice(1).map((at, index) => at - (tried[index] ?? 0))).toEqual([1_000, 2_000, 3_000, 3_000])
      expect(yield* deadLetters).toMatchObject([{ ...key, id: head.hash, attempts: 5, error: "down" }])
      const prune = Audit.withSpared.prune({ tenantId: "acme", olderThan: 1 })
      expect(yield* prune).toEqual({ removed: 0, spared: 1 })

      isDown = false
      expect(yield* Subscription.redeliver({ name: "s", tenantId: "globex" })).toBe(0)
      expect(yield* Subscription.redeliver({ name: "s" })).toBe(1)
      yield* pass(1_000)
      expect([delivered, yield* Subscription.list]).toMatchObject([[{ id: head.hash }], [{ waiting: 0, dead: 0 }]])
      expect(yield* prune).toEqual({ removed: 1, spared: 0 })
    }).pipe(quietly, inMemory())
)

it.scoped("what a killed sender had claimed is sent when the claim lapses, and nothing overtakes it", () =>
  Effect.gen(function* () {
    yield* (yield* sender()).stop
    yield* run()
    yield* (yield* RunStore.RunStore).claimDeliveries({ subscription: "s", now: 0, until: 3_000, limit: 1 })
    const { delivered } = yield* sender()
    yield* pass(2_900)
    expect(delivered).toEqual([])
    yield* pass(500)
    expect(delivered.map(({ event }) => event)).toEqual(yield* journal())
  }).pipe(quietly, inMemory())
)

it.scoped("a handler's error is redacted before it is stored, and any text can be", () =>
  Effect.gen(function* () {
    yield* sender({ kinds: ["run.completed"], maxAttempts: 1, handle: () => Effect.fail("hush \0 \ud800") })
    yield* run()
    const dead = yield* Effect.repeat(Effect.zipRight(pass(250), deadLetters), { until: ({ length }) => length > 0 })
    expect(dead).toMatchObject([{ error: expect.stringMatching(/^\[gone\]/) }])
  }).pipe(
    quietly,
    Effect.provide(
      Layer.provideMerge(
        Harness.layerWith({ redact: [(text) => text.replace("hush", "[gone]")] }),
        SqliteStore.layer({ filename: ":memory:" })
      )
    )
  )
)

it.scoped("keeps to its concurrency, and lists and discards more dead letters than fit a page", () =>
  Effect.gen(function* () {
    let [active, most] = [0, 0]
    const slowly = Effect.suspend(() => {
      most = Math.max(most, ++active)
      return Effect.andThen(Effect.sleep(10), () => Effect.fail(active--))
    })
    yield* sender({ maxAttempts: 1, concurrency: 3, handle: () => slowly })
    for (let n = 1; n <= 15; n++) yield* run(`r${n}`)
    yield* pass(2_000)
    const { length } = yield* journal()
    expect([most, (yield* deadLetters).length]).toEqual([3, 15 * length])
    expect(yield* Subscription.discard({ name: "s", ...key, sequence: 0 })).toBe(1)
    expect(yield* Subscription.discard({ name: "s" })).toBe(15 * length - 1)
    expect(yield* deadLetters).toEqual([])
  }).pipe(quietly, inMemory())
)

it.scoped("an event of a kind that the sender no longer lists is neither handed over nor lost", () =>
  Effect.gen(function* () {
    yield* (yield* sender({ kinds: ["run.started", "run.completed"] })).stop
    yield* run()
    const { delivered } = yield* sender({ kinds: ["run.completed"] })
    yield* pass(1_000)
    expect([delivered, yield* deadLetters]).toMatchObject([
      [{ event: { kind: "run.completed" } }],
      [{ event: { kind: "run.started" } }]
    ])
  }).pipe(quietly, inMemory())
)

it.scoped("hands over no event that was changed in the store, and outlives a store that fails", () =>
  Effect.gen(function* () {
    const store = yield* RunStore.RunStore
    const raised = (entry: RunStore.Entry) => ({ ...entry, body: entry.body.replace("500", "900") })
    let failures = 2
    const changed: RunStore.Service = {
      ...store,
      claimDeliveries: (claim) =>
        failures-- > 0
          ? Effect.die("gone")
          : Effect.map(store.claimDeliveries(claim), (all) => all.map((one) => ({ ...one, entry: raised(one.entry) }))),
      load: (key, from) =>
        Effect.map(store.load(key, from), (run) => run && { ...run, entries: run.entries.map(raised) })
    }
    const reading = Layer.provideMerge(Harness.layerWith(keyed), Layer.succeed(RunStore.RunStore, changed))
    const { delivered } = yield* Effect.provide(sender({ kinds: ["tool.proposed"], maxAttempts: 1 }), reading)
    yield* run()
    yield* pass(10_000)
    expect([delivered, yield* deadLetters]).toMatchObject([[], [{ error: expect.stringContaining("was changed") }]])
  }).pipe(quietly, inMemory(keyed))
)

it.effect("refuses a setting or a name that would silently deliver nothing", () =>
  Effect.gen(function* () {
    const faults = [
      { kinds: [] },
      { kinds: ["run.finished"] },
      { name: "" },
      { concurrency: 0 },
      { timeout: -1 },
      { kind: "x" }
    ]
    for (const fault of faults) {
      expect(() => Subscription.layer({ name: "s", handle: () => Effect.void, ...(fault as object) })).toThrow(
        /^Subscription/
      )
    }
    expect((yield* Effect.flip(Subscription.redeliver({ name: "typo" }))).message).toContain(
      "no subscription named typo"
    )
  }).pipe(inMemory())
)
