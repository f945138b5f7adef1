import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { Agent } from "../agent/Agent.js"
import type { AgentEvent } from "../contract/AgentEvent.js"
import type { AuditRecord } from "../contract/AuditRecord.js"
import type * as Commands from "../contract/Commands.js"
import type { AnswerError, InvalidRequest, ReadError, ResumeError, RetryError, StartError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { Delta } from "../contract/Message.js"
import type * as Queries from "../contract/Queries.js"
import type { AnyCall, Head, RunOutcome } from "../contract/RunOutcome.js"
import type { RunRequest } from "../contract/RunRequest.js"
import type { InboxRun, Page, RunSnapshot, RunSummary } from "../contract/RunView.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Provider } from "../provider/Provider.js"
import type { Removed } from "../store/RunStore.js"
import type { Cancelling } from "./operations/answers.js"
import type { Listener } from "./operations/Listener.js"
import type { Upkeep } from "./operations/upkeep.js"
import type { ResolvedLimits } from "./settings.js"

/** The operations, each needing `Self` besides what it names. */
export interface Operations<Self> {
  /** Runs until the run pauses or ends. The same request again gives the current outcome, and runs nothing. */
  readonly run: <Output, R, Call extends AnyCall = AnyCall>(
    agent: Agent<Output, R, Call>,
    request: RunRequest
  ) => Effect.Effect<RunOutcome<Output, Call>, StartError, R | Provider | Self>
  /** `run` as its durable events, with deltas between them. */
  readonly stream: <Output, R>(
    agent: Agent<Output, R>,
    request: RunRequest
  ) => Stream.Stream<AgentEvent | Delta, StartError, R | Provider | Self>
  /** Goes on from a pause that has been answered. Otherwise it gives the current outcome. */
  readonly resume: <Output, R, Call extends AnyCall = AnyCall>(
    agent: Agent<Output, R, Call>,
    request: Commands.ResumeRequest
  ) => Effect.Effect<RunOutcome<Output, Call>, ResumeError, R | Provider | Self>
  readonly resumeStream: <Output, R>(
    agent: Agent<Output, R>,
    request: Commands.ResumeRequest
  ) => Stream.Stream<AgentEvent | Delta, ResumeError, R | Provider | Self>
  /** Takes over a run whose owner is gone, or that is queued. */
  readonly recover: <Output, R, Call extends AnyCall = AnyCall>(
    agent: Agent<Output, R, Call>,
    request: Commands.RecoverRequest
  ) => Effect.Effect<RunOutcome<Output, Call>, ResumeError, R | Provider | Self>
  /** Goes on from a run that failed or was limited, in a successor. Asked again, it gives that one's outcome. */
  readonly retry: <Output, R, Call extends AnyCall = AnyCall>(
    agent: Agent<Output, R, Call>,
    request: Commands.RetryRequest
  ) => Effect.Effect<RunOutcome<Output, Call>, RetryError, R | Provider | Self>
  readonly retryStream: <Output, R>(
    agent: Agent<Output, R>,
    request: Commands.RetryRequest
  ) => Stream.Stream<AgentEvent | Delta, RetryError, R | Provider | Self>
  /** Records an approval or a rejection. Nothing runs until `resume`. */
  readonly decide: (request: Commands.DecideRequest) => Effect.Effect<void, AnswerError, Self>
  /** Answers an uncertain effect or a deferred model call. Nothing runs until `resume`. */
  readonly settle: (request: Commands.SettleRequest) => Effect.Effect<void, AnswerError, Self>
  /** Answers a question, or a callback by its token. Nothing runs until `resume`. It gives the run to resume. */
  readonly answer: (request: Commands.AnswerRequest) => Effect.Effect<RunKey, AnswerError, Self>
  /** Records a message from the requester, which the model gets before its next step. Its id makes a repeat harmless. */
  readonly send: (request: Commands.SendRequest) => Effect.Effect<void, AnswerError, Self>
  /** Ends a run from any process. A run that has already ended keeps its outcome. */
  readonly cancel: (request: Commands.CancelRequest) => Effect.Effect<RunOutcome | Cancelling, ReadError, Self>
  /** Waits until everything pending has been answered or has expired, or the run has ended. */
  readonly awaitDecisions: (request: Commands.AwaitRequest) => Effect.Effect<void, ReadError, Self>
  readonly events: (request: Commands.EventsRequest) => Stream.Stream<AgentEvent, ReadError, Self>
  readonly inspect: (key: RunKey) => Effect.Effect<RunSnapshot, ReadError, Self>
  /** A tenant's runs, newest first. */
  readonly list: (request: Queries.ListRequest) => Effect.Effect<Page<RunSummary>, InvalidRequest | StoreError, Self>
  /** A tenant's runs that have something pending or are stalled, newest first. */
  readonly inbox: (request: Queries.PageRequest) => Effect.Effect<Page<InboxRun>, InvalidRequest | StoreError, Self>
  /** See `Audit.usage`. */
  readonly usage: (
    request: Queries.UsageRequest
  ) => Effect.Effect<Queries.UsageReport, InvalidRequest | StoreError, Self>
  /** See `Audit.record`. */
  readonly audit: (key: RunKey) => Effect.Effect<AuditRecord, ReadError, Self>
  /** See `Audit.verify`. */
  readonly verify: (request: Commands.VerifyRequest) => Effect.Effect<Head, ReadError, Self>
  /** See `Audit.removeRun` and the functions beside it. */
  readonly remove: (request: Queries.RemoveRequest) => Effect.Effect<Removed, InvalidRequest | StoreError, Self>
}

type Supervised<Request, E> = (
  agent: Agent<unknown>,
  request: Request,
  listener: Listener
) => Effect.Effect<RunOutcome<unknown>, E, Provider>

/** What a `Dispatcher` runs its runs with. It is not meant for other callers, and may change in any release. */
export interface Dispatching {
  readonly limits: ResolvedLimits
  readonly redact: (text: string) => string
  readonly run: Supervised<RunRequest, StartError>
  readonly retry: Supervised<Commands.RetryRequest, RetryError>
  readonly resume: Supervised<Commands.ResumeRequest, ResumeError>
  readonly recover: Supervised<Commands.RecoverRequest, ResumeError>
  readonly migrate: (
    agent: Agent<unknown>,
    request: Commands.MigrateRequest
  ) => Effect.Effect<void, ResumeError, Provider>
}

export interface Service extends Operations<never> {
  readonly dispatching: Dispatching
  readonly upkeep: Upkeep
}

export class Harness extends Context.Tag("effect-harness/Harness")<Harness, Service>() {}
