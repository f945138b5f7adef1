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
import { ListRequest, UsageReport, UsageRequest } from "../contract/Queries.js"
import { RunSnapshot } from "../contract/RunView.js"
import * as Bodies from "./bodies.js"
import { AgUiBody } from "./chat/agUi.js"
import { AiSdkBody } from "./chat/aiSdk.js"
import { BodyTooLarge, CallbackNotFound, Forbidden, RateLimited, ServiceUnavailable } from "./errors.js"
import { period, SearchParams } from "./search.js"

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
  reason === "self_approval" || reason === "missing_role" || reason === "not_requester"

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
const PathId = Schema.transform(Schema.String, Id, { decode: (id) => id, encode: encodeURIComponent })
const RunPath = Schema.Struct({ runId: PathId })
const AgentPath = Schema.Struct({ agent: PathId })

const EventStream = HttpApiSchema.Text({ contentType: "text/event-stream" })
const ChatFailure = Schema.Union(...StartFailure.members, ...AnswerFailure.members)

const wholeNumber = (min: number, max: number) => Schema.NumberFromString.pipe(Schema.int(), Schema.between(min, max))
const paging = (max: number) => ({
  limit: Schema.optional(wholeNumber(1, max)),
  cursor: Schema.optional(Schema.String)
})
const Sequence = Schema.optional(wholeNumber(-1, Number.MAX_SAFE_INTEGER))
const Switch = Schema.optional(Schema.BooleanFromString)

const about = (summary: string, description: string) => OpenApi.annotations({ summary, description })

const IN_CHARGE = "Needs `approve`, or `start` for the caller's own run."
const TO_READ = "Needs `read`, or `chat` for the caller's own."
const BY_LABEL = "`metadata.KEY=VALUE` selects by a label."
const AS_REQUESTER = "Needs `start` or `chat`, and the caller has to be the run's requester."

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
      .annotateContext(
        about("Start a run", "Needs `start` or `chat`. Answers once the start is durable, and the run goes on.")
      )
  )
  .add(
    HttpApiEndpoint.get("list", "/runs")
      .setUrlParams(SearchParams({ ...paging(1_000), ...ListRequest.pick("status", "rootId").fields }))
      .addSuccess(Bodies.RunPage)
      .annotateContext(about("List runs, newest first", `${TO_READ} ${BY_LABEL}`))
  )
  .add(
    HttpApiEndpoint.del("removeAll", "/runs")
      .setUrlParams(SearchParams({ includeOpen: Switch }))
      .addSuccess(Bodies.Removed)
      .annotateContext(about("Delete the runs that match", `Needs \`delete\`, and at least one filter. ${BY_LABEL}`))
  )
  .add(
    HttpApiEndpoint.del("remove", "/runs/:runId")
      .setPath(RunPath)
      .setUrlParams(Exact({ includeOpen: Switch }))
      .addSuccess(Bodies.Removed)
      .addError(withStatus(404, RunNotFound))
      .annotateContext(about("Delete a run", "Needs `delete`."))
  )
  .add(
    HttpApiEndpoint.get("usage", "/usage")
      .setUrlParams(Exact({ ...period, by: UsageRequest.fields.by }))
      .addSuccess(UsageReport)
      .annotateContext(about("Get tokens and cost, by day, actor, agent or model", "Needs `read`."))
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
      .annotateContext(about("Get a run, with its transcript and outcome", TO_READ))
  )
  .add(
    HttpApiEndpoint.get("events", "/runs/:runId/events")
      .setPath(RunPath)
      .setUrlParams(Schema.Struct({ after: Sequence, follow: Switch, describe: Switch, deltas: Switch }))
      .setHeaders(Schema.Struct({ "last-event-id": Sequence }))
      .addSuccess(EventStream)
      .addSuccess(HttpApiSchema.NoContent)
      .addError(ReadFailure)
      .addError(TooMany)
      .annotateContext(
        about(
          "Follow a run's events",
          `${TO_READ} Server-sent events, each with its sequence number as its id. 204 once nothing more can come.`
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
      .annotateContext(
        about(
          "Approve or reject a call",
          "Needs `approve`, or `chat` where the terms let the requester. The run resumes by itself."
        )
      )
  )
  .add(
    HttpApiEndpoint.post("answer", "/runs/:runId/answer")
      .setPath(RunPath)
      .setPayload(Bodies.AnswerBody)
      .addError(AnswerFailure)
      .annotateContext(about("Answer a question", `${AS_REQUESTER} The run resumes by itself.`))
  )
  .add(
    HttpApiEndpoint.post("send", "/runs/:runId/send")
      .setPath(RunPath)
      .setPayload(Bodies.SendBody)
      .addError(AnswerFailure)
      .annotateContext(about("Send a message to a run in progress", AS_REQUESTER))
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
      .annotateContext(about("Cancel a run", "Needs `approve`, or `start` or `chat` for the caller's own run."))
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
  .add(
    HttpApiEndpoint.post("chat", "/agents/:agent/chat")
      .setPath(AgentPath)
      .setPayload(AiSdkBody)
      .addSuccess(EventStream)
      .addError(ChatFailure)
      .annotateContext(about("Chat, in the AI SDK's UI message stream", "Needs `chat`."))
  )
  .add(
    HttpApiEndpoint.get("chatStream", "/agents/:agent/chat/:chatId/stream")
      .setPath(Schema.Struct({ agent: PathId, chatId: PathId }))
      .setUrlParams(Schema.Struct({ wait: Switch }))
      .addSuccess(EventStream)
      .addSuccess(HttpApiSchema.NoContent)
      .addError(ChatFailure)
      .annotateContext(
        about("Get a chat's last reply again, and the rest of it", "Needs `chat`. 204 if there is none.")
      )
  )
  .add(
    HttpApiEndpoint.post("agUi", "/agents/:agent/ag-ui")
      .setPath(AgentPath)
      .setPayload(AgUiBody)
      .addSuccess(EventStream)
      .addError(ChatFailure)
      .annotateContext(about("Chat, in AG-UI", "Needs `chat`."))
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
  .add(
    HttpApiEndpoint.post("callback", "/v1/callbacks/:token")
      .setPath(Schema.Struct({ token: Schema.String }))
      .setPayload(Bodies.CallbackBody)
      .addError(withStatus(400, InvalidRequest))
      .addError(withStatus(404, CallbackNotFound))
      .addError(withStatus(409, DecisionRefused))
      .addError(TooLarge)
      .annotateContext(about("Give a waiting tool its result", "Needs only the token. The run resumes by itself."))
  )
  .annotateContext(OpenApi.annotations({ title: "server", description: "Routes that need no credential." }))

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
