import { createHash } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { JournalCorrupt } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import { loadRow } from "../store/loadRow.js"
import { type Item, type RunRow, RunStore, type Service } from "../store/RunStore.js"
import { CopyRefused, checkTarget } from "./copyTarget.js"
import { describeRun, eachPage, eachRow, type Progress, runsIn } from "./wholeStore.js"

export interface CopyOptions<E, R> {
  /** An empty store, or one into which the same copy was begun. */
  readonly to: Layer.Layer<RunStore, E, R>
  /** The copy takes the place of this store, which must be idle. This one is then marked as restored, and not the copy. */
  readonly move?: boolean | undefined
  readonly onProgress?: ((progress: Progress) => Effect.Effect<void>) | undefined
  /** Told of each run that does not verify in either store. It is copied as it is. */
  readonly onCorrupt?: ((tenantId: string, error: JournalCorrupt) => Effect.Effect<void>) | undefined
}

export interface Copied {
  /** How many the copy holds. */
  readonly runs: number
  readonly corrupt: number
}

/** Marks the copy as restored until a move is complete. No clock gives it, so it can be lifted and other marks left. */
const MOVING = -1

/** The digest is of every run's seal, and does not depend on the order in which a store gives them. */
const survey = Effect.fnUntraced(function* (store: Service) {
  const now = yield* Clock.currentTimeMillis
  const found = { runs: 0, digest: 0n, owned: undefined as RunKey | undefined }
  yield* eachRow(store, (row) =>
    Effect.sync(() => {
      found.runs++
      const hash = createHash("sha256").update(JSON.stringify([row.tenantId, row.runId, row.seal]))
      found.digest ^= BigInt(`0x${hash.digest("hex")}`)
      if (row.owner !== null && (row.dueAt ?? 0) > now) found.owned = row
    })
  )
  return found
})

const stamped = (items: ReadonlyArray<Item>, markOf: (row: RunRow) => number): Array<Item> =>
  items.map((item) => (item._tag === "Run" ? { ...item, row: { ...item.row, restoredAt: markOf(item.row) } } : item))

const markIn = (store: Service): Effect.Effect<number, StoreError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => store.markRestored(now))

const transfer = (
  source: Service,
  target: Service,
  move: boolean,
  report: (done: number) => Effect.Effect<void>
): Effect.Effect<void, StoreError> => {
  const isMissing = (item: Item): Effect.Effect<boolean, StoreError> =>
    item._tag === "Run" ? Effect.map(loadRow(target, item.row), (row) => row === undefined) : Effect.succeed(true)
  // An earlier attempt stored the first pages. Past them, looking would only cost time.
  let isCatchingUp = true
  // A session of a source in use can be seen with two open runs. The later is turned away, and its children with it.
  const turnedAway = new Set<string>()
  const isChild = (item: Item): boolean => item._tag === "Run" && item.row.rootId !== null
  const isOrphan = (item: Item): boolean =>
    item._tag === "Run" && turnedAway.has(describeRun({ ...item.row, runId: item.row.rootId ?? "" }))
  return eachPage(
    source,
    Effect.fnUntraced(function* (items, done) {
      const missing = isCatchingUp ? yield* Effect.filter(items, isMissing) : items
      isCatchingUp = missing.length < items.length
      const now = yield* Clock.currentTimeMillis
      const marked = stamped(missing, ({ restoredAt }) => (move && restoredAt === null ? MOVING : now))
      for (const key of yield* target.importItems(marked.filter((item) => !isChild(item))))
        turnedAway.add(describeRun(key))
      yield* target.importItems(marked.filter((item) => isChild(item) && !isOrphan(item)))
      yield* report(done)
    })
  )
}

/** Reads the copy back, since that is what has to verify. */
const verifyCopy = Effect.fnUntraced(function* (
  source: Service,
  target: Service,
  onCorrupt: CopyOptions<never, never>["onCorrupt"],
  report: (done: number) => Effect.Effect<void>
) {
  const { upkeep } = yield* Harness
  let corrupt = 0
  yield* eachPage(
    target,
    Effect.fnUntraced(function* (items, done) {
      for (const run of runsIn(items)) {
        const verdict = yield* Effect.either(upkeep.verify(run))
        if (Either.isRight(verdict)) continue
        const original = yield* source.load(run.row)
        // Where a key is missing, neither verifies, and only their text can be compared.
        const differs =
          original &&
          !isDeepStrictEqual(run.entries, original.entries.slice(0, Math.max(run.row.length, run.entries.length)))
        if (differs || (original && (yield* Effect.isSuccess(upkeep.verify(original))))) {
          return yield* new CopyRefused({
            message: `The copy of ${describeRun(run.row)} is damaged. Copy into an empty store`
          })
        }
        corrupt++
        if (onCorrupt) yield* onCorrupt(run.row.tenantId, verdict.left)
      }
      yield* report(done)
    })
  )
  return corrupt
})

/**
 * Copies every tenant's runs, used ids, counters and subscriptions to another store, and verifies them there. Called
 * again after an interruption, it goes on. Of the two stores, one is marked as restored at every moment, so that the same
 * approval cannot be paid from both.
 */
export const copyStore = <E, R>(
  options: CopyOptions<E, R>
): Effect.Effect<Copied, E | StoreError | CopyRefused, R | Harness | RunStore> =>
  Effect.gen(function* () {
    const { move = false, onProgress, onCorrupt } = options
    const source = yield* RunStore
    const { runs: total, owned } = yield* survey(source)
    if (move && owned) {
      return yield* new CopyRefused({
        message: `A process is working on ${describeRun(owned)}. Stop every one before a move`
      })
    }
    const target = Context.get(yield* Layer.build(options.to), RunStore)
    const reporter = (stage: Progress["stage"]) => (done: number) =>
      onProgress?.({ stage, done, total: Math.max(done, total) }) ?? Effect.void

    yield* checkTarget(source, target)
    yield* transfer(source, target, move, reporter("copying"))
    const corrupt = yield* verifyCopy(source, target, onCorrupt, reporter("verifying"))
    const { runs, digest } = yield* survey(target)
    const isMoved = move && digest === (yield* survey(source)).digest
    yield* markIn(isMoved ? source : target)
    if (isMoved) yield* target.markRestored(null, MOVING)
    if (isMoved || !move) return { runs, corrupt }
    return yield* new CopyRefused({
      message:
        "A store changed during the move, so the copy is only a backup. Stop the processes on both, and move to an empty store"
    })
  }).pipe(Effect.scoped)

/** For a store put back by other means: each run that can go on then asks a person before each write. Gives their number. */
export const markRestored: Effect.Effect<number, StoreError, RunStore> = Effect.flatMap(RunStore, markIn)
