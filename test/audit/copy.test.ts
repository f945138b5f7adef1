import { expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Redacted, Stream } from "effect"
import { Agent, Audit, Harness, Policy, type Provider, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  inMemory,
  key,
  makeDesk,
  makeHold,
  paused,
  refund,
  request,
  through
} from "../harness/desk.js"

const start = (runId: string, agent = makeDesk().agent()) => Harness.run(agent, { ...request, runId })
const emptyStore = Effect.map(Layer.build(RunStore.layerMemory), Context.get(RunStore.RunStore))
const layerOf = (store: RunStore.Service) => Layer.succeed(RunStore.RunStore, store)
const inStore = (store: RunStore.Service) => Effect.provide(Layer.provide(Harness.layer, layerOf(store)))
const exported = Stream.runCollect(Audit.exportJsonl({ tenantId: "acme" }))
const marksIn = (store: RunStore.Service) =>
  Effect.map(store.rows({ limit: 1_000 }), (rows) => rows.map(({ restoredAt }) => restoredAt !== null))

it.scoped("an interrupted copy goes on without storing a run twice, and keeps deleted ids used", () =>
  Effect.gen(function* () {
    for (let n = 0; n <= 230; n++) yield* start(`r${n}`)
    yield* Audit.removeRun({ ...key, includeOpen: true })
    const target = yield* emptyStore
    const interrupted = Audit.copyStore({ to: layerOf(target), onProgress: () => Effect.interrupt })
    expect(Exit.isInterrupted(yield* Effect.exit(interrupted))).toBe(true)
    const begun = yield* marksIn(target)
    expect(begun).toEqual(Array(100).fill(true))

    let stored = 0
    const importItems: typeof target.importItems = (items) => {
      stored += items.filter(({ _tag }) => _tag === "Run").length
      return target.importItems(items)
    }
    expect(yield* Audit.copyStore({ to: layerOf({ ...target, importItems }) })).toEqual({ runs: 230, corrupt: 0 })
    expect(stored).toBe(130)
    expect(yield* inStore(target)(exported)).toEqual(yield* exported)
    expect(yield* Effect.flip(inStore(target)(start("r1")))).toMatchObject({ _tag: "RunConflict" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.scoped("a move is refused while a process works on the source, and becomes a backup if one starts meanwhile", () =>
  Effect.gen(function* () {
    const [source, target, hold] = [yield* RunStore.RunStore, yield* emptyStore, yield* makeHold]
    const working = yield* Effect.fork(
      start("r0", makeDesk().agent({ rule: () => Policy.allow, afterPaying: hold.here }))
    )
    yield* hold.reached
    expect((yield* Effect.flip(Audit.copyStore({ to: layerOf(target), move: true }))).message).toContain("run r0")
    yield* Effect.zipRight(hold.release, Fiber.join(working))

    yield* start("r1")
    const meddle = Effect.ignore(
      Effect.provide(start("r2"), yield* Effect.context<Harness.Harness | Provider.Provider>())
    )
    const moving = Audit.copyStore({
      to: layerOf(target),
      move: true,
      onProgress: ({ stage }) => (stage === "verifying" ? meddle : Effect.void)
    })
    expect((yield* Effect.flip(moving)).message).toContain("changed during the move")
    expect([yield* marksIn(source), yield* marksIn(target)]).toEqual([
      [false, false, false],
      [true, true]
    ])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.scoped("wherever a move is killed, at most one store pays an approval, and after the move that is the copy", () =>
  Effect.gen(function* () {
    for (let writes = 0, isDone = false; !isDone; writes++) {
      for (const goesOn of [false, true]) {
        const [source, target, desk] = [yield* emptyStore, yield* emptyStore, makeDesk()]
        const { pendingId, resume } = paused(yield* inStore(source)(start("r1", desk.agent())))
        yield* inStore(source)(approve(pendingId))
        let left = writes
        const mortal = (store: RunStore.Service): RunStore.Service => ({
          ...store,
          importItems: (items) => (left-- > 0 ? store.importItems(items) : Effect.interrupt),
          markRestored: (...mark) => (left-- > 0 ? store.markRestored(...mark) : Effect.interrupt)
        })
        const move = (wrap: typeof mortal) =>
          Effect.provide(Audit.copyStore({ to: layerOf(wrap(target)), move: true }), layerOf(wrap(source)))
        isDone = Exit.isSuccess(yield* Effect.exit(move(mortal)))
        if (goesOn) yield* move((store) => store)
        const resumeIn = (store: RunStore.Service) =>
          Effect.ignore(inStore(store)(Harness.resume(desk.agent(), resume)))
        yield* resumeIn(target)
        if (goesOn) expect(desk.paid).toHaveLength(1)
        yield* resumeIn(source)
        expect(desk.paid.length).toBeLessThanOrEqual(1)
      }
    }
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.scoped("a target that has only the counters of its own deleted runs is refused", () =>
  Effect.gen(function* () {
    const target = yield* emptyStore
    yield* inStore(target)(Effect.zipRight(start("r1"), Audit.removeRun({ ...key, includeOpen: true })))
    yield* start("r1")
    expect((yield* Effect.flip(Audit.copyStore({ to: layerOf(target) }))).message).toContain("deleted runs")
    expect(yield* marksIn(target)).toEqual([])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.scoped("a backup of a session that goes on meanwhile has no child without its root", () =>
  Effect.gen(function* () {
    const front = Agent.make("front", {
      instructions: "Greet.",
      tools: [Agent.asTool(makeDesk().agent(), { description: "Pays" })]
    })
    const delegating = FakeProvider.layer(({ tools }) => ({
      calls: [tools.includes("refund") ? refund(25_000) : { name: tools[0] ?? "", input: { task: "Pay" } }]
    }))
    const turn = (runId: string) =>
      Effect.provide(Harness.run(front, { ...request, runId, sessionId: "s" }), delegating)
    yield* turn("r1")
    const goOn = yield* Effect.once(
      Effect.provide(
        Effect.orDie(Effect.zipRight(Harness.cancel(key), turn("r2"))),
        yield* Effect.context<Harness.Harness>()
      )
    )
    const target = yield* emptyStore
    yield* Audit.copyStore({ to: layerOf(target), onProgress: () => goOn })
    const rootsIn = (store: RunStore.Service) =>
      Effect.map(store.rows({ limit: 9 }), (rows) => rows.map(({ rootId, runId }) => rootId ?? runId).sort())
    expect(yield* rootsIn(yield* RunStore.RunStore)).toEqual(["r1", "r1", "r2", "r2"])
    expect(yield* rootsIn(target)).toEqual(["r1", "r1"])
  }).pipe(inMemory())
)

const keyed = { keys: [{ id: "k", secret: Redacted.make("0123456789abcdef") }] }

it.scoped.each([{}, keyed])(
  "a target that does not keep what it is given fails the copy, with the key or without (%#)",
  (options) =>
    Effect.gen(function* () {
      yield* through(() => ({}), options)(start("r1"))
      const target = yield* emptyStore
      const importItems: typeof target.importItems = (items) =>
        target.importItems(
          items.map((item) =>
            item._tag === "Run"
              ? { ...item, entries: item.entries.map((entry) => ({ ...entry, body: entry.body.toLowerCase() })) }
              : item
          )
        )
      expect((yield* Effect.flip(Audit.copyStore({ to: layerOf({ ...target, importItems }) }))).message).toContain(
        "is damaged"
      )
    }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)
