import { expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Stream } from "effect"
import { Audit, Harness, Policy, type Provider, RunStore } from "effect-harness"
import { calling, inMemory, key, makeDesk, makeHold, refund, request } from "../harness/desk.js"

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
      [false, true]
    ])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.scoped("a target that does not keep what it is given fails the copy", () =>
  Effect.gen(function* () {
    yield* start("r1")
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
