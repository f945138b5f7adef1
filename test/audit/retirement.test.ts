import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { Audit, Harness, RunStore } from "effect-harness"
import { Chain } from "../../src/harness/journal/chain.js"
import {
  approve,
  calling,
  inMemory,
  journal,
  key,
  keyed,
  makeDesk,
  paused,
  refund,
  request,
  through
} from "../harness/desk.js"

const using = (options: Harness.Options) => through(() => ({}), options)
const load = Effect.flatMap(RunStore.RunStore, (store) => Effect.flatMap(store.load(key), Effect.fromNullable))
const onOldKey = <A, E, R>(test: Effect.Effect<A, E, R>) =>
  test.pipe(Effect.provide(calling(refund(25_000))), inMemory(keyed("old")))

const retired = Effect.gen(function* () {
  const desk = makeDesk()
  const pause = paused(yield* Harness.run(desk.agent(), request))
  yield* using(keyed("new", "old"))(Audit.retireKey({ keyId: "old" }))
  return { ...pause, desk }
})

it.effect("whoever has the retired key can neither change, extend nor cut back a journal", () =>
  Effect.gen(function* () {
    const { pendingId } = yield* retired
    const before = yield* load
    yield* using(keyed("new"))(approve(pendingId))
    const { row, entries } = yield* load
    const thief = new Chain(keyed("old"))
    const sealed = (entries: ReadonlyArray<RunStore.Entry>, change: Partial<RunStore.RunRow> = {}) => ({
      entries,
      row: { ...row, length: entries.length, seal: thief.seal(row, entries.at(-1) as RunStore.Entry), ...change }
    })
    const relinked = (bodies: ReadonlyArray<string>) => {
      const linked: Array<RunStore.Entry> = []
      for (const body of bodies) linked.push(thief.link(row, linked.at(-1), body))
      return linked
    }
    const raised = relinked(before.entries.map(({ body }) => body.replaceAll("25000", "95000")))
    const forgeries = [
      ...entries.map((entry, at) => ({ row, entries: entries.with(at, { ...entry, body: `${entry.body} ` }) })),
      ...entries.slice(1).map((_, at) => sealed(entries.slice(0, at + 1))),
      sealed(relinked(entries.map(({ body }) => body))),
      sealed(raised, { seal: before.row.seal }),
      sealed(raised, { countersignature: null }),
      sealed(raised, thief.countersign("old", sealed(raised))),
      ...["new", "new 0 x", "new -1 x", "new NaN x"].map((countersignature) => sealed(raised, { countersignature }))
    ]
    for (const forged of forgeries) {
      const showing = through(() => ({ load: () => Effect.succeed(forged) }), keyed("new"))
      expect(yield* Effect.flip(showing(Audit.verify(key)))).toMatchObject({ _tag: "JournalCorrupt" })
    }
  }).pipe(onOldKey)
)

it.effect("a countersigned run is followed from any place, keeps its head, and shows in the inbox unread", () =>
  Effect.gen(function* () {
    const { pendingId, head, resume, desk } = yield* retired
    const unread = through(() => ({ load: () => Effect.die("The journal was read") }), keyed("new"))
    expect((yield* unread(Harness.inbox({ tenantId: "acme" }))).runs).toMatchObject([{ pending: [{ id: pendingId }] }])
    yield* using({ keys: ["unkeyed", ...keyed("new").keys] })(approve(pendingId))
    yield* Effect.gen(function* () {
      yield* Harness.resume(desk.agent(), resume)
      yield* Audit.verify({ ...key, head })
      const events = yield* journal()
      for (let after = -1; after <= events.length; after++) {
        const followed = yield* Stream.runCollect(Harness.events({ ...key, after, follow: true }))
        expect([...followed]).toEqual(events.slice(after + 1))
      }
    }).pipe(using(keyed("new")))
  }).pipe(onOldKey)
)

it.effect("a run that grows while it is countersigned is countersigned as it then is", () =>
  Effect.gen(function* () {
    const { pendingId } = paused(yield* Harness.run(makeDesk().agent(), request))
    const store = yield* RunStore.RunStore
    const overtake = yield* Effect.once(
      Effect.orDie(Effect.provide(approve(pendingId), yield* Effect.context<Harness.Harness>()))
    )
    const racing = {
      ...store,
      countersign: (rows) => Effect.zipRight(overtake, store.countersign(rows))
    } satisfies typeof store
    const retiring = Effect.provideService(Audit.retireKey({ keyId: "old" }), RunStore.RunStore, racing)
    expect(yield* using(keyed("new", "old"))(retiring)).toEqual({ countersigned: 1, corrupt: 0 })
    expect((yield* using(keyed("new"))(journal())).at(-1)?.kind).toBe("approval.decided")
  }).pipe(onOldKey)
)

it.effect.each([{ actorId: "ceo" }, { agent: "other" }, { sessionId: "other" }])(
  "an edit to a run's row (%j) is not signed, and so does not reach the inbox",
  (edit) =>
    Effect.gen(function* () {
      yield* Harness.run(makeDesk().agent(), request)
      const inbox = yield* Harness.inbox({ tenantId: "acme" })
      const { row, entries } = yield* load
      const edited = Context.get(yield* Layer.build(RunStore.layerMemory), RunStore.RunStore)
      yield* edited.importItems([{ _tag: "Run", row: { ...row, ...edit }, entries, labels: [], deliveries: [] }])
      const after = Effect.zipRight(
        using(keyed("new", "old"))(Audit.retireKey({ keyId: "old" })),
        using(keyed("new"))(Harness.inbox({ tenantId: "acme" }))
      )
      expect(yield* Effect.provideService(after, RunStore.RunStore, edited)).toEqual(inbox)
    }).pipe(Effect.scoped, onOldKey)
)
