import * as Schema from "effect/Schema"
import {
  CallbackAnswer,
  CancelRequest,
  DecideRequest,
  Exact,
  QuestionAnswer,
  RetryRequest,
  SendRequest,
  SettleRequest
} from "../contract/Commands.js"
import { Id, RunStatus } from "../contract/Identity.js"
import { RunRequest } from "../contract/RunRequest.js"
import { InboxRun, RunSummary } from "../contract/RunView.js"

// No body has a tenant, an actor or roles. Those come from the credential alone.

export const StartBody = Schema.Struct({
  agent: Id,
  /** The app's first provider when absent. */
  provider: Schema.optional(Id),
  /** A UUID when absent. Give one, and the request is safe to send again. */
  runId: Schema.optional(
    Id.pipe(
      Schema.filter((id) => id !== "." && id !== "..", {
        message: () => 'A run named "." or ".." would have no URL',
        jsonSchema: {}
      })
    )
  ),
  ...RunRequest.omit("runId", "tenantId", "actorId", "roles").fields
})
export type StartBody = typeof StartBody.Type

export const DecideBody = Exact(DecideRequest.omit("tenantId", "runId", "actorId", "roles").fields)
export type DecideBody = typeof DecideBody.Type

export const SettleBody = Exact(SettleRequest.omit("tenantId", "runId", "actorId", "roles").fields)
export type SettleBody = typeof SettleBody.Type

export const AnswerBody = QuestionAnswer.pick("pendingId", "output")
export type AnswerBody = typeof AnswerBody.Type

export const CallbackBody = CallbackAnswer.pick("output")

export const SendBody = SendRequest.pick("messageId", "text")
export type SendBody = typeof SendBody.Type

export const CancelBody = CancelRequest.pick("reason")
export type CancelBody = typeof CancelBody.Type

export const RetryBody = RetryRequest.pick("budget")
export type RetryBody = typeof RetryBody.Type

export const MigrateBody = Schema.Struct({
  /** When absent: what the app now has under the run's name for its provider, or else the app's first. */
  provider: Schema.optional(Id)
})
export type MigrateBody = typeof MigrateBody.Type

export const Started = Schema.Struct({ runId: Schema.String })

/** `cancelling`: a write is in flight, and the run ends once its result is recorded. An ended run keeps its status. */
export const Cancelled = Schema.Struct({ status: Schema.Literal(...RunStatus.literals, "cancelling") })

/** `spared` runs matched, and were kept for want of `includeOpen`. */
export const Removed = Schema.Struct({ removed: Schema.Int, spared: Schema.Int })

export type InboxItem = InboxRun

const nextCursor = Schema.optional(Schema.String)

export const RunPage = Schema.Struct({ runs: Schema.Array(RunSummary), nextCursor })
export const InboxPage = Schema.Struct({ runs: Schema.Array(InboxRun), nextCursor })
