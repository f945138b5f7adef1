import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AuditRecord } from "../contract/AuditRecord.js"
import type { ListRequest, RemoveRequest, VerifyRequest } from "../contract/Commands.js"
import { InvalidRequest, type JournalCorrupt, type ReadError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { Head } from "../contract/RunOutcome.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"

/** A tenant's runs, or some of them. */
export type Selection = Pick<ListRequest, "tenantId" | "status" | "sessionId">

export type Verdict =
  | { readonly runId: string; readonly intact: true; readonly head: Head }
  | { readonly runId: string; readonly intact: false; readonly error: JournalCorrupt }

interface Removal {
  readonly tenantId: string
  /** Also removes runs that are running or waiting. Their owners stop, and their approvals are gone. */
  readonly includeOpen?: boolean | undefined
}

type Removed = Effect.Effect<number, InvalidRequest | StoreError, Harness>

const PAGE_SIZE = 500

/** Who asked, what was proposed, which rule decided, who approved, what ran, and what it cost. */
export const record = (key: RunKey): Effect.Effect<AuditRecord, ReadError, Harness> =>
  Effect.flatMap(Harness, (harness) => harness.audit(key))

/** Checks a run's hash chain and replays its journal. It fails with `JournalCorrupt`, or gives the current head. */
export const verify = (request: VerifyRequest): Effect.Effect<Head, ReadError, Harness> =>
  Effect.flatMap(Harness, (harness) => harness.verify(request))

/** Reads each selected run, newest first. One that was deleted meanwhile is left out. */
const eachRun = <A>(
  { tenantId, status, sessionId }: Selection,
  read: (key: RunKey) => Effect.Effect<A, ReadError, Harness>,
  onCorrupt: (error: JournalCorrupt) => Option.Option<A>
): Stream.Stream<A, InvalidRequest | StoreError, Harness> =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.flatMap(Harness, (harness) => harness.list({ tenantId, status, sessionId, cursor, limit: PAGE_SIZE })).pipe(
      Effect.map(({ runs, nextCursor }) => [Chunk.fromIterable(runs), Option.fromNullable(nextCursor)] as const)
    )
  ).pipe(
    Stream.mapEffect(({ runId }) =>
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

// JSON leaves these as they are, yet some readers break lines on them and terminals obey them.
const unsafeInLine = /[\u007f-\u009f\u2028\u2029]/g

const lineOf = (audited: AuditRecord): string =>
  `${JSON.stringify(audited).replace(unsafeInLine, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}\n`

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

const remove = (request: RemoveRequest): Removed => Effect.flatMap(Harness, (harness) => harness.remove(request))

// Each scope has a function of its own, so that an id which turns out undefined cannot widen it to the tenant.
const required = (name: string, id: string): Effect.Effect<void, InvalidRequest> =>
  id === undefined ? Effect.fail(new InvalidRequest({ message: `${name} is missing` })) : Effect.void

/** Deletes a run that has ended, and gives the number deleted. */
export const removeRun = ({ tenantId, runId, includeOpen }: Removal & { readonly runId: string }): Removed =>
  Effect.zipRight(required("runId", runId), remove({ tenantId, runId, includeOpen }))

/** Deletes a session's ended runs, and gives their number. */
export const removeSession = ({
  tenantId,
  sessionId,
  includeOpen
}: Removal & { readonly sessionId: string }): Removed =>
  Effect.zipRight(required("sessionId", sessionId), remove({ tenantId, sessionId, includeOpen }))

/** Deletes a tenant's ended runs, and gives their number. */
export const removeTenant = ({ tenantId, includeOpen }: Removal): Removed => remove({ tenantId, includeOpen })

/** Deletes a tenant's runs that ended longer ago than `olderThan`, and gives their number. */
export const prune = (request: { readonly tenantId: string; readonly olderThan: Duration.DurationInput }): Removed =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    const { tenantId, olderThan } = request
    // Duration reads a negative number and NaN as zero, which here would delete everything.
    const age = Option.filter(Duration.decodeUnknown(olderThan), (age) => !Duration.isZero(age))
    if (Option.isNone(age)) {
      return Effect.fail(new InvalidRequest({ message: 'olderThan must be a positive duration, such as "90 days"' }))
    }
    return remove({ tenantId, updatedBefore: Math.floor(Math.max(0, now - Duration.toMillis(age.value))) })
  })
