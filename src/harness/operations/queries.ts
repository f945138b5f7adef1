import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type ReadError } from "../../contract/errors.js"
import { RunKey } from "../../contract/Identity.js"
import { ListRequest, PageRequest } from "../../contract/Queries.js"
import type { InboxRun, Page, RunSnapshot, RunSummary } from "../../contract/RunView.js"
import type { StoreError } from "../../contract/StoreError.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import type { RunRow } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { openJournal } from "../journal/Journal.js"
import { searchFor } from "./search.js"
import { fromJournal, inInbox, iso, listed } from "./summaries.js"

const DEFAULT_PAGE_SIZE = 50

const parseRunKey = requestParser(RunKey)
const parseListRequest = requestParser(ListRequest)
const parsePageRequest = requestParser(PageRequest)

/** Programs spread an identity or a run's key into a request, and mean no filter by it. */
const without = <Request extends object>(request: Request, ...fields: ReadonlyArray<string>): Request =>
  Object.fromEntries(Object.entries({ ...request }).filter(([field]) => !fields.includes(field))) as Request

// It has to get past a damaged row too, whose time may be no whole number and whose id no valid one.
const Cursor = Schema.compose(
  Schema.StringFromBase64Url,
  Schema.parseJson(
    Schema.Struct({
      createdAt: Schema.Union(Schema.JsonNumber, Schema.compose(Schema.NumberFromString, Schema.NonNaN)),
      runId: Schema.String.pipe(Schema.pattern(/^[^\0\p{Cs}]*$/u))
    })
  )
)

const cursorAfter = ({ createdAt, runId }: RunRow): string =>
  Schema.encodeSync(Cursor)({ createdAt: Number.isNaN(createdAt) ? Number.POSITIVE_INFINITY : createdAt, runId })

const page = Effect.fnUntraced(function* <A>(
  env: Environment,
  request: ListRequest & { readonly pending?: boolean },
  show: (env: Environment, row: RunRow) => Effect.Effect<A, StoreError>
): Effect.fn.Return<Page<A>, InvalidRequest | StoreError> {
  const { cursor, limit = DEFAULT_PAGE_SIZE, from, to, metadata, ...filter } = request
  const search = yield* searchFor({ from, to, metadata })
  const after =
    cursor === undefined
      ? undefined
      : yield* Effect.mapError(
          Schema.decode(Cursor)(cursor),
          () => new InvalidRequest({ message: "The cursor is not one that a page gave" })
        )
  const rows = yield* env.store.list({ ...filter, ...search, after, limit: limit + 1 })
  const last = rows.length > limit ? rows[limit - 1] : undefined
  const runs = yield* Effect.forEach(rows.slice(0, limit), (row) => show(env, row))
  return { runs, nextCursor: last && cursorAfter(last) }
})

export const list = (
  env: Environment,
  given: ListRequest
): Effect.Effect<Page<RunSummary>, InvalidRequest | StoreError> =>
  Effect.flatMap(parseListRequest(without(given, "roles", "runId")), (request) => page(env, request, listed))

export const inbox = (
  env: Environment,
  given: PageRequest
): Effect.Effect<Page<InboxRun>, InvalidRequest | StoreError> =>
  Effect.flatMap(parsePageRequest(without(given, "roles", "runId", "actorId")), (request) =>
    page(env, { ...request, pending: true }, inInbox)
  )

export const inspect = (env: Environment, given: RunKey): Effect.Effect<RunSnapshot, ReadError> =>
  parseRunKey(given).pipe(
    Effect.flatMap((key) => openJournal(env, key)),
    Effect.map((journal) => {
      const { state, events, row, head, outcome } = journal
      const isOwned = state.phase._tag === "Running" && !state.queued
      return {
        ...fromJournal(journal),
        request: state.started.request,
        provider: state.manifest.provider,
        budget: state.started.budget,
        usage: state.usage,
        transcript: transcriptOf(events),
        head,
        outcome,
        leaseExpiresAt: isOwned && row.dueAt !== null ? iso(row.dueAt) : undefined
      }
    })
  )
