import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { DatabaseSync } from "@photostructure/sqlite"
import { ConfigProvider, Effect, Layer } from "effect"
import { Audit, Harness, RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { Chain } from "../../src/harness/journal/chain.js"
import { folderForTest } from "../support/temporary.js"
import { approve, calling, inMemory, key, keyed, makeDesk, paused, refund, request, through } from "./desk.js"

type Stored = RunStore.StoredRun
type Entries = Stored["entries"]

const large = calling(refund(25_000))
const load = (run = key) =>
  Effect.flatMap(RunStore.RunStore, (store) => Effect.map(store.load(run), (stored) => stored as Stored))
const showing = (stored: Stored, options: Harness.Options = {}) =>
  through(() => ({ load: () => Effect.succeed(stored) }), options)

const raised = (entries: Entries) =>
  entries.map((entry) => ({ ...entry, body: entry.body.replaceAll("25000", "925000") }))
const renumbered = (entries: Entries) => entries.map((entry, sequence) => ({ ...entry, sequence }))

/** What someone who can write to the store, and has no key, can do. */
const rehashed = ({ row }: Stored, entries: Entries): Stored => {
  const chain = new Chain({})
  const linked: Array<RunStore.Entry> = []
  for (const { body } of entries) linked.push(chain.link(row, linked.at(-1), body))
  return {
    entries: linked,
    row: { ...row, length: linked.length, seal: chain.seal(row, linked.at(-1) as RunStore.Entry) }
  }
}

const approvedRun = (desk: ReturnType<typeof makeDesk>, run = key) =>
  Effect.tap(Effect.map(Harness.run(desk.agent(), { ...request, ...run }), paused), ({ pendingId }) =>
    approve(pendingId, run)
  )

it.effect.each([{}, keyed("k1")])(
  "every edit, drop, swap and transplant is caught before a tool runs (%#)",
  (options) =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const { resume } = yield* approvedRun(desk)
      const others = [
        { ...key, runId: "r2" },
        { ...key, tenantId: "globex" }
      ]
      const donors = yield* Effect.forEach(others, (run) => Effect.zipRight(approvedRun(desk, run), load(run)))
      const { row, entries } = yield* load()
      const forgeries = entries.flatMap(
        (entry, at): Array<Entries> => [
          entries.with(at, { ...entry, body: entry.body.replace('"at":0', '"at":1') }),
          entries.with(at, { ...entry, body: "{" }),
          entries.with(at, { ...entry, format: 0 }),
          entries.toSpliced(at, 1),
          renumbered(entries.toSpliced(at, 1)),
          renumbered(entries.toSpliced(at, 0, entry)),
          renumbered(entries.with(at, entries.at(at - 1) ?? entry).with(at - 1, entry)),
          entries.slice(0, at),
          ...donors.map((donor) => entries.with(at, donor.entries[at] ?? entry))
        ]
      )
      const forged = [raised(entries), ...forgeries].map((entries) => ({
        entries,
        row: { ...row, length: entries.length }
      }))
      for (const stored of [...forged, ...donors]) {
        const error = yield* Effect.flip(showing(stored, options)(Harness.resume(desk.agent(), resume)))
        expect(error).toMatchObject({ _tag: "JournalCorrupt", reason: "tampered" })
      }
      expect(desk.paid).toEqual([])
    }).pipe(Effect.provide(large), inMemory(options))
)

it.scoped("an amount edited in the SQLite file is not paid", () =>
  Effect.gen(function* () {
    const filename = join(folderForTest(), "runs.db")
    const inProcess = Effect.provide(Layer.provide(Harness.layer, SqliteStore.layer({ filename })))
    const desk = makeDesk()
    const { resume } = yield* inProcess(approvedRun(desk))
    const database = new DatabaseSync(filename)
    database.exec("UPDATE effect_harness_entries SET body = replace(body, '25000', '925000')")
    database.close()
    expect(yield* Effect.flip(inProcess(Harness.resume(desk.agent(), resume)))).toMatchObject({ reason: "tampered" })
    expect(desk.paid).toEqual([])
  }).pipe(Effect.provide(large))
)

it.effect("a forger who recomputes the hashes is stopped by a key, or by a head kept elsewhere", () =>
  Effect.gen(function* () {
    const { head } = yield* approvedRun(makeDesk())
    const stored = yield* load()
    const forged = rehashed(stored, raised(stored.entries))
    expect(yield* showing(forged)(Audit.verify(key))).toMatchObject({ sequence: head.sequence + 1 })
    expect(yield* Effect.flip(showing(forged)(Audit.verify({ ...key, head })))).toMatchObject({ reason: "tampered" })
    expect(yield* Effect.flip(showing(forged, keyed("k1"))(Audit.verify(key)))).toMatchObject({ reason: "unkeyed" })
  }).pipe(Effect.provide(large), inMemory())
)

it.effect("a rollback to an earlier state shows only against a kept head", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const { resume } = yield* approvedRun(desk)
    const rolledBack = showing(yield* load(), keyed("k1"))
    const { head } = yield* Harness.resume(desk.agent(), resume)
    expect(yield* Audit.verify({ ...key, head })).toEqual(head)
    expect((yield* rolledBack(Audit.verify(key))).sequence).toBeLessThan(head.sequence)
    expect(yield* Effect.flip(rolledBack(Audit.verify({ ...key, head })))).toMatchObject({ reason: "tampered" })
  }).pipe(Effect.provide(large), inMemory(keyed("k1")))
)

it.effect("an edit to an earlier run stops the next run of its session", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    yield* Harness.run(desk.agent(), { ...request, sessionId: "s" })
    yield* Harness.cancel(key)
    const { row, entries } = yield* load()
    const edited = through(() => ({ loadSession: () => Effect.succeed([{ row, entries: raised(entries) }]) }))
    const next = Harness.run(desk.agent(), { ...request, runId: "r2", sessionId: "s" })
    expect(yield* Effect.flip(edited(next))).toMatchObject({ _tag: "JournalCorrupt", runId: "r1" })
  }).pipe(Effect.provide(large), inMemory())
)

it.effect("keys rotate, and a missing key or a newer format is named", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const { resume } = yield* approvedRun(desk)
    const using = (options: Harness.Options) => through(() => ({}), options)
    expect(yield* Effect.flip(using(keyed("k2"))(Audit.verify(key)))).toMatchObject({ reason: "unknown_key" })
    expect(yield* using(keyed("k2", "k1"))(Harness.resume(desk.agent(), resume))).toMatchObject({ status: "succeeded" })
    const { row, entries } = yield* load()
    expect([entries[0]?.keyId, entries.at(-1)?.keyId]).toEqual(["k1", "k2"])
    const newer = { row, entries: entries.map((entry) => ({ ...entry, format: 99 })) }
    expect(yield* Effect.flip(showing(newer)(Audit.verify(key)))).toMatchObject({ reason: "newer_format" })
  }).pipe(Effect.provide(large), inMemory(keyed("k1")))
)

it.effect("a first key rolls out in steps, and processes at neighbouring steps share a run", () =>
  Effect.gen(function* () {
    const { keys } = keyed("k1")
    const at = (...keys: ReadonlyArray<Harness.JournalKey | "unkeyed">) => Effect.provide(Harness.layerWith({ keys }))
    const [before, verifying, signing, strict] = [at(), at("unkeyed", ...keys), at(...keys, "unkeyed"), at(...keys)]
    const signers = Effect.map(load(), ({ entries }) => [...new Set(entries.map(({ keyId }) => keyId))])
    const desk = makeDesk()
    const { pendingId, resume } = paused(yield* verifying(Harness.run(desk.agent(), request)))
    yield* before(Audit.verify(key))
    expect(yield* signers).toEqual([null])
    yield* signing(approve(pendingId))
    const { status, head } = yield* verifying(Harness.resume(desk.agent(), resume))
    expect([status, yield* signing(Audit.verify(key)), yield* signers]).toEqual(["succeeded", head, [null, "k1"]])
    expect(yield* Effect.flip(strict(Audit.verify(key)))).toMatchObject({ reason: "unkeyed" })
  }).pipe(Effect.provide([large, RunStore.layerMemory]))
)

it.effect("keys come from HARNESS_JOURNAL_KEYS, and a bad one is named without being shown", () =>
  Effect.gen(function* () {
    const signedWith = (settings: object) =>
      Harness.run(makeDesk().agent(), request).pipe(
        Effect.zipRight(Effect.map(load(), ({ entries }) => entries[0]?.keyId)),
        Effect.provide(Layer.provideMerge(Harness.layerConfig(), RunStore.layerMemory)),
        Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(settings))))
      )
    expect(yield* signedWith({})).toBeNull()
    expect(yield* signedWith({ HARNESS_JOURNAL_KEYS: "new:0123456789:abcdef, old:0123456789abcdef" })).toBe("new")
    expect(yield* signedWith({ HARNESS_JOURNAL_KEYS: "unkeyed, new:0123456789abcdef" })).toBeNull()
    expect(yield* signedWith({ HARNESS_JOURNAL_KEYS: "new:0123456789abcdef,unkeyed" })).toBe("new")
    for (const HARNESS_JOURNAL_KEYS of ["k:hunter2", "hunter2", ""]) {
      const error = String(yield* Effect.flip(signedWith({ HARNESS_JOURNAL_KEYS })))
      expect(error).toContain("HARNESS_JOURNAL_KEYS")
      expect(error).not.toContain("hunter2")
    }
  }).pipe(Effect.provide(large))
)
