import * as Schema from "effect/Schema"
import type { StoreError } from "./StoreError.js"

const message = Schema.String
const runId = Schema.String

/** Thrown by `Agent.make` and `Tool.make`, since a wrong definition is a mistake in the program. */
export class InvalidDefinition extends Schema.TaggedError<InvalidDefinition>()("InvalidDefinition", { message }) {}

export class InvalidRequest extends Schema.TaggedError<InvalidRequest>()("InvalidRequest", { message }) {}

/** Also the answer for another tenant's run or checkpoint. */
export class RunNotFound extends Schema.TaggedError<RunNotFound>()("RunNotFound", { message }) {}

/** The run id is taken by a different request. */
export class RunConflict extends Schema.TaggedError<RunConflict>()("RunConflict", { runId, message }) {}

export class RunBusy extends Schema.TaggedError<RunBusy>()("RunBusy", { runId, message }) {}

export class SessionBusy extends Schema.TaggedError<SessionBusy>()("SessionBusy", {
  sessionId: Schema.String,
  message
}) {}

export class AgentMismatch extends Schema.TaggedError<AgentMismatch>()("AgentMismatch", { runId, message }) {}

/** The run was on another provider, and `migrate: true` was not given. */
export class MigrationRequired extends Schema.TaggedError<MigrationRequired>()("MigrationRequired", {
  from: Schema.String,
  to: Schema.String,
  message
}) {}

export class MissingCapabilities extends Schema.TaggedError<MissingCapabilities>()("MissingCapabilities", {
  provider: Schema.String,
  missing: Schema.Array(Schema.String),
  message
}) {}

/** There is a cost cap, and no price to hold it with. */
export class PriceUnknown extends Schema.TaggedError<PriceUnknown>()("PriceUnknown", { message }) {}

/** The agent's `provide` could not be built. Nothing was recorded, so the same call can be made again. */
export class ServicesUnavailable extends Schema.TaggedError<ServicesUnavailable>()("ServicesUnavailable", {
  runId,
  message
}) {}

export class PendingNotFound extends Schema.TaggedError<PendingNotFound>()("PendingNotFound", { runId, message }) {}

export class DecisionRefused extends Schema.TaggedError<DecisionRefused>()("DecisionRefused", {
  reason: Schema.Literal(
    "self_approval",
    "missing_role",
    "expired",
    "already_decided",
    "run_busy",
    "run_ended",
    "not_editable",
    "not_requester"
  ),
  message
}) {}

/** Someone else took the run over. This process starts nothing more for it. */
export class OwnershipLost extends Schema.TaggedError<OwnershipLost>()("OwnershipLost", { runId, message }) {}

export class JournalCorrupt extends Schema.TaggedError<JournalCorrupt>()("JournalCorrupt", {
  runId,
  reason: Schema.Literal("tampered", "unknown_key", "unkeyed", "newer_format", "invalid_event"),
  sequence: Schema.Number,
  message
}) {}

export type ReadError = InvalidRequest | RunNotFound | StoreError | JournalCorrupt

type ActivationError =
  | InvalidRequest
  | RunBusy
  | AgentMismatch
  | MissingCapabilities
  | PriceUnknown
  | ServicesUnavailable
  | StoreError
  | OwnershipLost
  | JournalCorrupt

export type StartError = ActivationError | RunConflict | SessionBusy
export type RetryError = StartError | RunNotFound
export type ResumeError = ActivationError | RunNotFound | MigrationRequired
export type AnswerError = ReadError | PendingNotFound | DecisionRefused
