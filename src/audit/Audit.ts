import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AuditRecord } from "../contract/AuditRecord.js"
import type { VerifyRequest } from "../contract/Commands.js"
import type { InvalidRequest, JournalCorrupt, ReadError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { ListRequest, UsageReport, UsageRequest } from "../contract/Queries.js"
import type { Head } from "../contract/RunOutcome.js"
import type { StoreError } from "../contract/StoreError.js"
import { exact } from "../display/characters.js"
import { Harness } from "../harness/Service.js"
import * as withSpared from "./deletion.js"

export type { UsageRequest } from "../contract/Queries.js"
export { type Copied, type CopyOptions, copyStore, markRestored } from "./copy.js"
export { CopyRefused } from "./copyTarget.js"
/** The deletions below, each giving `{ removed, spared }` and logging nothing. */
export * as withSpared from "./deletion.js"
export { type Retired, type RetireOptions, retireKey } from "./retirement.js"
export type { Progress } from "./wholeStore.js"

/** A tenant's runs, or some of them. */
export type Selection = Omit<ListRequest, "limit" | "cursor" | "rootId">

export type Verdict =
  | { readonly runId: string; readonly intact: true; readonly head: Head }
  | { readonly runId: string; readonly intact: false; readonly error: JournalCorrupt }

const PAGE_SIZE = 500

/** Who asked, what was proposed, which rule decided, who approved, what ran, and what it cost. */
export const record = (key: RunKey): Effect.Effect<AuditRecord, ReadError, Harness> =>
  Effect.flatMap(Harness, (harness) => harness.audit(key))

/** Checks a run's hash chain and replays its journal. It fails with `JournalCorrupt`, or gives the current head. */
export const verify = (request: VerifyRequest): Effect.Effect<Head, ReadError, Harness> =>
  Effect.flatMap(Harness, (harness) => harness.verify(request))

/** What a tenant's model calls used and cost, from counters. */
export const usage = (request: UsageRequest): Effect.Effect<UsageReport, InvalidRequest | StoreError, Harness> =>
  Effect.flatMap(Harness, (harness) => harness.usage(request))

const listed = (request: ListRequest): Stream.Stream<RunKey, InvalidRequest | StoreError, Harness> =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.flatMap(Harness, (harness) => harness.list({ ...request, cursor, limit: PAGE_SIZE })).pipe(
      Effect.map(({ runs, nextCursor }) => [Chunk.fromIterable(runs), Option.fromNullable(nextCursor)] as const)
    )
  )

/** Reads each selected run, newest first, and after it its subagents' runs. One that was deleted meanwhile is left out. */
const eachRun = <A>(
  selection: Selection,
  read: (key: RunKey) => Effect.Effect<A, ReadError, Harness>,
  onCorrupt: (error: JournalCorrupt) => Option.Option<A>
): Stream.Stream<A, InvalidRequest | StoreError, Harness> =>
  listed(selection).pipe(
    Stream.flatMap((root) => Stream.prepend(listed({ tenantId: root.tenantId, rootId: root.runId }), Chunk.of(root))),
    Stream.mapEffect(({ tenantId, runId }) =>
      Effect.catchTags(Effect.asSome(read({ tenantId, runId })), {
        RunNotFound: () => Effect.succeedNone,
        JournalCorrupt: (error) => Effect.sync(() => onCorrupt(error))
      })
    ),
    Stream.filterMap((found) => found)
  )

/** A verdict for each selected run. A corrupt one does not stop the others from being checked. */
export const verifyAll = (selection: Selection): Stream.Stream<Verdict, InvalidRequest | StoreError, Harness> =>
  eachRun<Verdict>(
    selection,
    (key) => Effect.map(verify(key), (head) => ({ runId: key.runId, intact: true, head })),
    (error) => Option.some({ runId: error.runId, intact: false, error })
  )

// JSON leaves some characters as they are on which readers break lines, or which terminals obey.
const lineOf = (audited: AuditRecord): string => `${exact(JSON.stringify(audited))}\n`

/** One line of JSON for each selected run. If a run is corrupt, the stream gives all the others and then fails. */
export const exportJsonl = (
  selection: Selection
): Stream.Stream<string, InvalidRequest | StoreError | JournalCorrupt, Harness> =>
  Stream.suspend(() => {
    let firstCorrupt: JournalCorrupt | undefined
    const records = eachRun(selection, record, (error) => {
      firstCorrupt ??= error
      return Option.none()
    })
    return Stream.concat(
      Stream.map(records, lineOf),
      Stream.suspend(() => (firstCorrupt ? Stream.fail(firstCorrupt) : Stream.empty))
    )
  })

const counting =
  <Request>(deletion: (request: Request) => withSpared.Deletion) =>
  (request: Request): Effect.Effect<number, InvalidRequest | StoreError, Harness> =>
    Effect.flatMap(deletion(request), ({ removed, spared }) => {
      const warning = `Deleted ${removed} and spared ${spared} runs, which are open or have an uncertain write or undelivered events`
      return Effect.as(spared > 0 ? Effect.logWarning(warning) : Effect.void, removed)
    })

/** Deletes a run that is over, and gives the number deleted. Its id cannot be used again. */
export const removeRun = counting(withSpared.removeRun)

/** Deletes the runs that are over in every session of an id, or in one actor's, and gives their number. */
export const removeSession = counting(withSpared.removeSession)

/** Deletes the runs that are over and match every filter, and gives their number. It needs at least one. */
export const remove = counting(withSpared.remove)

/** Deletes a tenant's usage and its runs that are over, and gives their number. The ids of its deleted runs are free again. */
export const removeTenant = counting(withSpared.removeTenant)

/** Deletes a tenant's runs that are over and last changed longer ago than `olderThan`, and gives their number. */
export const prune = counting(withSpared.prune)
