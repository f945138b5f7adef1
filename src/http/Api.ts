import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiMiddleware from "@effect/platform/HttpApiMiddleware"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as HttpApiSecurity from "@effect/platform/HttpApiSecurity"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Principal, Unauthenticated } from "../app/Authenticator.js"
import { NotInApp, TenantBusy } from "../app/errors.js"
import { AuditRecord } from "../contract/AuditRecord.js"
import { Exact } from "../contract/Commands.js"
import {
  DecisionRefused,
  InvalidRequest,
  JournalCorrupt,
  MissingCapabilities,
  PendingNotFound,
  PriceUnknown,
  RunBusy,
  RunConflict,
  RunNotFound,
  SessionBusy
} from "../contract/errors.js"
import { Id } from "../contract/Identity.js"
import { ListRequest } from "../contract/Queries.js"
import { RunSnapshot } from "../contract/RunView.js"
import * as Bodies from "./bodies.js"
import { BodyTooLarge, Forbidden, RateLimited, ServiceUnavailable } from "./errors.js"

export class Caller extends Context.Tag("effect-harness/http/Caller")<
  Caller,
  {
    readonly principal: Principal
    /** Authenticates the same credential again, for a response that outlasts it. */
    readonly again: Effect.Effect<Principal, Unauthenticated | ServiceUnavailable>
  }
>() {}

const withStatus = <A, I>(status: number, schema: Schema.Schema<A, I>): Schema.Schema<A, I> =>
  schema.annotations(HttpApiSchema.annotations({ status }))

export class Authentication extends HttpApiMiddleware.Tag<Authentication>()("effect-harness/http/Authentication", {
  failure: Schema.Union(
    withStatus(401, Unauthenticated),
    withStatus(429, RateLimited),
    withStatus(503, ServiceUnavailable)
  ),
  provides: Caller,
  security: { bearer: HttpApiSecurity.bearer }
}) {}

const isAboutTheCaller = ({ reason }: DecisionRefused): boolean =>
  reason === "self_approval" || reason === "missing_role"

const refusal = (
  status: number,
  applies: (refused: DecisionRefused) => boolean
): Schema.Schema<DecisionRefused, typeof DecisionRefused.Encoded> =>
  withStatus(status, DecisionRefused.pipe(Schema.filter(applies)))

const ReadFailure = Schema.Union(withStatus(404, RunNotFound), withStatus(500, JournalCorrupt))
const TooLarge = withStatus(413, BodyTooLarge)
const TooMany = withStatus(429, TenantBusy)

const AnswerFailure = Schema.Union(
  ...ReadFailure.members,
  withStatus(404, PendingNotFound),
  refusal(403, isAboutTheCaller),
  refusal(409, (refused) => !isAboutTheCaller(refused)),
  TooLarge
)

const Unfit = Schema.Union(
  withStatus(422, NotInApp),
  withStatus(422, MissingCapabilities),
  withStatus(422, PriceUnknown)
)

const StartFailure = Schema.Union(
  withStatus(409, RunConflict),
  withStatus(409, SessionBusy),
  ...Unfit.members,
  withStatus(500, JournalCorrupt),
  TooLarge,
  TooMany
)

// The router decodes a path's parameters, but the derived client does not encode them.
const RunPath = Schema.Struct({
  runId: Schema.transform(Schema.String, Id, { decode: (id) => id, encode: encodeURIComponent })
})

const wholeNumber = (min: number, max: number) => Schema.NumberFromString.pipe(Schema.int(), Schema.between(min, max))
const paging = (max: number) => ({
  limit: Schema.optional(wholeNumber(1, max)),
  cursor: Schema.optional(Schema.String)
})
const Sequence = Schema.optional(wholeNumber(-1, Number.MAX_SAFE_INTEGER))
const Switch = Schema.optional(Schema.BooleanFromString)

const about = (summary: string, description: string) => OpenApi.annotations({ summary, description })

const IN_CHARGE = "Needs `approve`, or `start` for the caller's own run."

// Each group has a title, since in a host's API both would otherwise be given this API's.
const runs = HttpApiGroup.make("runs")
  .add(
    HttpApiEndpoint.get("me", "/me")
      .addSuccess(Principal)
      .annotateContext(about("Who the credential stands for", "Needs no permission."))
  )
  .add(
    HttpApiEndpoint.post("start", "/runs")
      .setPayload(Bodies.StartBody)
      .addSuccess(Bodies.Started, { status: 202 })
      .addError(StartFailure)
      .annotateContext(about("Start a run", "Needs `start`. Answers once the start is durable, and the run goes on."))
  )
  .add(
    HttpApiEndpoint.get("list", "/runs")
      .setUrlParams(Exact({ ...paging(1_000), ...ListRequest.pick("status", "sessionId", "actorId").fields }))
      .addSuccess(Bodies.RunPage)
      .annotateContext(about("List runs, newest first", "Needs `read`."))
  )
  .add(
    HttpApiEndpoint.get("inbox", "/inbox")
      .setUrlParams(Exact(paging(100)))
      .addSuccess(Bodies.InboxPage)
      .annotateContext(about("List runs that wait for an answer or are stalled", "Needs `read`."))
  )
  .add(
    HttpApiEndpoint.get("get", "/runs/:runId")
      .setPath(RunPath)
      .addSuccess(RunSnapshot)
      .addError(ReadFailure)
      .annotateContext(about("Get a run, with its transcript and outcome", "Needs `read`."))
  )
  .add(
    HttpApiEndpoint.get("events", "/runs/:runId/events")
      .setPath(RunPath)
      .setUrlParams(Schema.Struct({ after: Sequence, follow: Switch, describe: Switch }))
      .setHeaders(Schema.Struct({ "last-event-id": Sequence }))
      .addSuccess(HttpApiSchema.Text({ contentType: "text/event-stream" }))
      .addSuccess(HttpApiSchema.NoContent)
      .addError(ReadFailure)
      .addError(TooMany)
      .annotateContext(
        about(
          "Follow a run's events",
          "Needs `read`. Server-sent events, each with its sequence number as its id. 204 once nothing more can come."
        )
      )
  )
  .add(
    HttpApiEndpoint.get("audit", "/runs/:runId/audit")
      .setPath(RunPath)
      .addSuccess(AuditRecord)
      .addError(ReadFailure)
      .annotateContext(about("Get a run's audit record, from its verified journal", "Needs `read`."))
  )
  .add(
    HttpApiEndpoint.post("decide", "/runs/:runId/decide")
      .setPath(RunPath)
      .setPayload(Bodies.DecideBody)
      .addError(AnswerFailure)
      .annotateContext(about("Approve or reject a call", "Needs `approve`. The run resumes by itself."))
  )
  .add(
    HttpApiEndpoint.post("settle", "/runs/:runId/settle")
      .setPath(RunPath)
      .setPayload(Bodies.SettleBody)
      .addError(AnswerFailure)
      .annotateContext(
        about(
          "Answer an uncertain write or a deferred model call",
          "Needs `approve`. The run resumes by itself, unless it has ended."
        )
      )
  )
  .add(
    HttpApiEndpoint.post("cancel", "/runs/:runId/cancel")
      .setPath(RunPath)
      .setPayload(Bodies.CancelBody)
      .addSuccess(Bodies.Cancelled)
      .addError(ReadFailure)
      .addError(TooLarge)
      .annotateContext(about("Cancel a run", IN_CHARGE))
  )
  .add(
    HttpApiEndpoint.post("retry", "/runs/:runId/retry")
      .setPath(RunPath)
      .setPayload(Bodies.RetryBody)
      .addSuccess(Bodies.Started, { status: 202 })
      .addError(Schema.Union(withStatus(404, RunNotFound), ...StartFailure.members))
      .annotateContext(about("Go on from a failed or limited run, in a successor", IN_CHARGE))
  )
  .add(
    HttpApiEndpoint.post("migrate", "/runs/:runId/migrate")
      .setPath(RunPath)
      .setPayload(Bodies.MigrateBody)
      .addError(Schema.Union(...ReadFailure.members, ...Unfit.members, withStatus(409, RunBusy), TooLarge))
      .annotateContext(about("Move a run that waits to another provider", IN_CHARGE))
  )
  .addError(withStatus(400, InvalidRequest))
  .addError(withStatus(403, Forbidden))
  .middleware(Authentication)
  .prefix("/v1")
  .annotateContext(OpenApi.annotations({ title: "runs", description: "Start, follow, approve and audit agent runs." }))

const server = HttpApiGroup.make("server")
  .add(
    HttpApiEndpoint.get("health", "/health")
      .addSuccess(Schema.Struct({ status: Schema.Literal("ok") }))
      .annotateContext(about("Whether the server can read and write its store", "Needs no credential."))
  )
  .annotateContext(OpenApi.annotations({ title: "server", description: "The state of the agents' server." }))

/** The routes, with their schemas and errors. */
export class Api extends HttpApi.make("effect-harness")
  .add(runs)
  .add(server)
  .addError(withStatus(503, ServiceUnavailable))
  .annotateContext(
    OpenApi.annotations({
      title: "effect-harness",
      version: "1",
      description: "Start, follow, approve and audit agent runs. Tenant, actor and roles come from the bearer token."
    })
  ) {}
