import * as HttpApiClient from "@effect/platform/HttpApiClient"
import type { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientError } from "@effect/platform/HttpClientError"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import type { ParseError } from "effect/ParseResult"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import * as Struct from "effect/Struct"
import type { Principal, Unauthenticated } from "../app/Authenticator.js"
import type { NotInApp, TenantBusy } from "../app/errors.js"
import type { AgentEvent } from "../contract/AgentEvent.js"
import type { AuditRecord } from "../contract/AuditRecord.js"
import { type Budget, DurationInput, tightestBudget } from "../contract/Budget.js"
import type { EventsRequest } from "../contract/Commands.js"
import type * as Errors from "../contract/errors.js"
import type { Json } from "../contract/Json.js"
import type { ListRequest, PageRequest, UsageReport, UsageRequest } from "../contract/Queries.js"
import type { Page, RunSnapshot, RunSummary } from "../contract/RunView.js"
import { Api } from "./Api.js"
import type {
  AnswerBody,
  CancelBody,
  Cancelled,
  DecideBody,
  InboxItem,
  MigrateBody,
  Removed,
  RetryBody,
  SendBody,
  SettleBody,
  StartBody
} from "./bodies.js"
import type { BodyTooLarge, CallbackNotFound, Forbidden, RateLimited, ServiceUnavailable } from "./errors.js"
import { followEvents } from "./followEvents.js"
import { demandFiltersSet, toParams } from "./search.js"

export interface Options {
  /** Where the API is mounted, without `/v1`. */
  readonly url: string
  /** An API key or a JWT. An Effect is run for each request, so it can renew the token. */
  readonly token: Redacted.Redacted<string> | Effect.Effect<Redacted.Redacted<string>>
}

/** What any call can fail with. */
export type CallError =
  | Unauthenticated
  | Forbidden
  | RateLimited
  | Errors.InvalidRequest
  | HttpApiDecodeError
  | ServiceUnavailable
  | HttpClientError
  | ParseError

type ReadError = CallError | Errors.RunNotFound | Errors.JournalCorrupt
type AnswerError = ReadError | BodyTooLarge | Errors.PendingNotFound | Errors.DecisionRefused
type Unfit = NotInApp | Errors.MissingCapabilities | Errors.PriceUnknown
type StartError =
  CallError | BodyTooLarge | TenantBusy | Unfit | Errors.RunConflict | Errors.SessionBusy | Errors.JournalCorrupt

type Run = { readonly runId: string }
type Search = Pick<ListRequest, "sessionId" | "actorId" | "agent" | "from" | "to" | "metadata">
type Deleting = { readonly includeOpen?: boolean | undefined }

export interface Client {
  readonly me: Effect.Effect<Principal, CallError>
  readonly health: Effect.Effect<void, CallError>
  readonly start: (request: StartBody) => Effect.Effect<Run, StartError>
  readonly get: (run: Run) => Effect.Effect<RunSnapshot, ReadError>
  readonly list: (request?: Omit<ListRequest, "tenantId">) => Effect.Effect<Page<RunSummary>, CallError>
  readonly inbox: (request?: Omit<PageRequest, "tenantId">) => Effect.Effect<Page<InboxItem>, CallError>
  readonly usage: (request?: Omit<UsageRequest, "tenantId">) => Effect.Effect<UsageReport, CallError>
  readonly remove: (request: Run & Deleting) => Effect.Effect<typeof Removed.Type, CallError | Errors.RunNotFound>
  readonly removeAll: (request: Search & Deleting) => Effect.Effect<typeof Removed.Type, CallError>
  /** Each event once and in order, across dropped connections. It follows the run to its end unless `follow` is false. */
  readonly events: (request: Omit<EventsRequest, "tenantId">) => Stream.Stream<AgentEvent, ReadError | TenantBusy>
  readonly decide: (request: Run & DecideBody) => Effect.Effect<void, AnswerError>
  readonly answer: (request: Run & AnswerBody) => Effect.Effect<void, AnswerError>
  readonly callback: (request: {
    readonly token: string
    readonly output: Json
  }) => Effect.Effect<void, CallError | BodyTooLarge | CallbackNotFound | Errors.DecisionRefused>
  readonly send: (request: Run & SendBody) => Effect.Effect<void, AnswerError>
  readonly settle: (request: Run & SettleBody) => Effect.Effect<void, AnswerError>
  readonly cancel: (request: Run & CancelBody) => Effect.Effect<typeof Cancelled.Type, ReadError | BodyTooLarge>
  /** Gives the successor of a run that failed or was limited. Asked again, it gives the same one. */
  readonly retry: (request: Run & RetryBody) => Effect.Effect<Run, StartError | Errors.RunNotFound>
  readonly migrate: (
    request: Run & MigrateBody
  ) => Effect.Effect<void, ReadError | BodyTooLarge | Unfit | Errors.RunBusy>
  readonly audit: (run: Run) => Effect.Effect<AuditRecord, ReadError>
}

const isDuration = Schema.is(DurationInput)

/** A `Duration` has no JSON form that the server reads, so it is sent in milliseconds. */
const inMillis = ({ maxDuration, ...caps }: Budget): Budget => ({
  ...caps,
  ...(isDuration(maxDuration) ? tightestBudget({ maxDuration }) : { maxDuration })
})

/** Programs spread a key or a principal into a request. Any other field that a route lacks is refused. */
const without = <Request extends object>(request: Request, ...more: ReadonlyArray<string>): Request =>
  Struct.omit(request as Record<string, unknown>, "tenantId", "runId", "roles", "permissions", ...more) as Request

export const make = Effect.fnUntraced(function* (
  options: Options
): Effect.fn.Return<Client, never, HttpClient.HttpClient> {
  const token = Effect.isEffect(options.token) ? options.token : Effect.succeed(options.token)
  const httpClient = (yield* HttpClient.HttpClient).pipe(
    HttpClient.mapRequest(HttpClientRequest.prependUrl(options.url)),
    HttpClient.mapRequestEffect((request) =>
      Effect.map(token, (token) => HttpClientRequest.bearerToken(request, token))
    )
  )
  const { runs, server } = yield* HttpApiClient.makeWith(Api, { httpClient })
  return {
    me: runs.me(),
    health: Effect.asVoid(server.health()),
    start: ({ budget, ...rest }) => runs.start({ payload: { ...rest, budget: budget && inMillis(budget) } }),
    get: ({ runId }) => runs.get({ path: { runId } }),
    list: (request = {}) => runs.list({ urlParams: toParams(without(request)) }),
    usage: (request = {}) => runs.usage({ urlParams: toParams(without(request, "actorId")) }),
    remove: ({ runId, includeOpen }) => runs.remove({ path: { runId }, urlParams: { includeOpen } }),
    removeAll: ({ includeOpen, ...search }) =>
      Effect.zipRight(demandFiltersSet(search), runs.removeAll({ urlParams: { ...toParams(search), includeOpen } })),
    inbox: (request = {}) => runs.inbox({ urlParams: without(request, "actorId") }),
    events: (request) => followEvents(httpClient, request),
    decide: ({ runId, ...payload }) => runs.decide({ path: { runId }, payload: without(payload, "actorId") }),
    answer: ({ runId, pendingId, output }) => runs.answer({ path: { runId }, payload: { pendingId, output } }),
    // The request's span would hold its URL.
    callback: ({ token, output }) =>
      Effect.withTracerEnabled(
        server.callback({ path: { token: encodeURIComponent(token) }, payload: { output } }),
        false
      ),
    send: ({ runId, messageId, text }) => runs.send({ path: { runId }, payload: { messageId, text } }),
    settle: ({ runId, ...payload }) => runs.settle({ path: { runId }, payload: without(payload, "actorId") }),
    cancel: ({ runId, ...payload }) => runs.cancel({ path: { runId }, payload }),
    retry: ({ runId, budget }) => runs.retry({ path: { runId }, payload: { budget: budget && inMillis(budget) } }),
    migrate: ({ runId, provider }) => runs.migrate({ path: { runId }, payload: { provider } }),
    audit: ({ runId }) => runs.audit({ path: { runId } })
  }
})
