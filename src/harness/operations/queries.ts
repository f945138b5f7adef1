import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ListRequest, PageRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type ReadError } from "../../contract/errors.js"
import { Id, RunKey } from "../../contract/Identity.js"
import type { Page, RunSnapshot, RunSummary } from "../../contract/RunView.js"
import type { StoreError } from "../../contract/StoreError.js"
import { pendingOf } from "../../lifecycle/pending.js"
import { statusOf } from "../../lifecycle/State.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import type { RunRow } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { openJournal } from "../journal/Journal.js"

const DEFAULT_PAGE_SIZE = 50

const parseRunKey = requestParser(RunKey)
const parseListRequest = requestParser(ListRequest)
const parsePageRequest = requestParser(PageRequest)

/** Programs spread an identity or a run's key into a request, and mean no filter by it. */
const without = <Request extends object>(request: Request, ...fields: ReadonlyArray<string>): Request =>
  Object.fromEntries(Object.entries({ ...request }).filter(([field]) => !fields.includes(field))) as Request

const Cursor = Schema.compose(
  Schema.StringFromBase64Url,
  Schema.parseJson(Schema.Struct({ createdAt: Schema.Int, runId: Id }))
)

const iso = (millis: number): string => new Date(millis).toISOString()

const summaryOf = (row: RunRow): RunSummary => ({
  tenantId: row.tenantId,
  runId: row.runId,
  agent: row.agent,
  actorId: row.actorId,
  sessionId: row.sessionId ?? undefined,
  sharedSession: (row.sessionId !== null && row.sharedSession) || undefined,
  status: row.status,
  pendingCount: row.pending,
  createdAt: iso(row.createdAt),
  updatedAt: iso(row.updatedAt)
})

const page = Effect.fnUntraced(function* (env: Environment, request: ListRequest & { readonly pending?: boolean }) {
  const { cursor, limit = DEFAULT_PAGE_SIZE, ...filter } = request
  const after =
    cursor === undefined
      ? undefined
      : yield* Effect.mapError(
          Schema.decode(Cursor)(cursor),
          () => new InvalidRequest({ message: "The cursor is not one that a page gave" })
        )
  const rows = yield* env.store.list({ ...filter, after, limit: limit + 1 })
  const last = rows.length > limit ? rows[limit - 1] : undefined
  return { runs: rows.slice(0, limit).map(summaryOf), nextCursor: last && Schema.encodeSync(Cursor)(last) }
})

export const list = (
  env: Environment,
  given: ListRequest
): Effect.Effect<Page<RunSummary>, InvalidRequest | StoreError> =>
  Effect.flatMap(parseListRequest(without(given, "roles", "runId")), (request) => page(env, request))

export const inbox = (
  env: Environment,
  given: PageRequest
): Effect.Effect<Page<RunSummary>, InvalidRequest | StoreError> =>
  Effect.flatMap(parsePageRequest(without(given, "roles", "runId", "actorId")), (request) =>
    page(env, { ...request, pending: true })
  )

export const inspect = (env: Environment, given: RunKey): Effect.Effect<RunSnapshot, ReadError> =>
  parseRunKey(given).pipe(
    Effect.flatMap((key) => openJournal(env, key)),
    Effect.map(({ key, state, events, row, head, outcome }) => {
      const { agent, request, budget } = state.started
      const pending = pendingOf(state)
      return {
        ...summaryOf(row),
        // The index row is not signed, so whatever the journal knows is taken from the journal.
        ...key,
        agent,
        actorId: request.actorId,
        sessionId: request.sessionId,
        status: statusOf(state),
        pendingCount: pending.length,
        request,
        provider: state.manifest.provider,
        budget,
        usage: state.usage,
        pending,
        transcript: transcriptOf(events),
        head,
        outcome,
        leaseExpiresAt: state.phase._tag === "Running" && row.dueAt !== null ? iso(row.dueAt) : undefined
      }
    })
  )
