import type { Agent } from "./agents.js"
import type { ModelCost } from "./Quota.js"
import type { Shapes } from "./shapes.js"
import type {
  AgentEvent,
  AnyCall,
  AuditRecord,
  Delta,
  MaybePromise,
  Model,
  Principal,
  RunOutcome,
  RunRequest
} from "./types.js"

export type Store =
  | "memory"
  | ({ /** The database file. */ readonly sqlite: string } & Shapes["SqliteOptions"])
  | ({ /** The database's URL. */ readonly postgres: string } & Shapes["PostgresOptions"])

export type HarnessOptions = Shapes["HarnessOptions"] & {
  readonly store: Store
  readonly model: Model
  /** Caps on model cost across runs, from `Quota.modelCost`. */
  readonly quotas?: ReadonlyArray<ModelCost> | undefined
}

export type HandlerOptions = Shapes["HandlerOptions"] & {
  readonly agents: ReadonlyArray<Agent<unknown>>
  /**
   * Gives who sent a request, or nothing for a 401. If it throws, the answer is 503. With no bearer token, `token` is "",
   * and a function that takes only the token is not asked. It must not read the body.
   */
  readonly authenticate: (token: string, request: Request) => MaybePromise<Principal | null | undefined>
  /** What comes before `/v1` in the requests' URLs, such as `/api/agents`. */
  readonly basePath?: string | undefined
}

export interface CallOptions {
  /** Stops waiting. A run that was executing is left for `recover`: `cancel` is what ends one. */
  readonly signal?: AbortSignal | undefined
}

export interface RunOptions extends CallOptions {
  /** In place of the harness's. */
  readonly model?: Model | undefined
}

type Runs<Request> = <Output, Call extends AnyCall>(
  agent: Agent<Output, Call>,
  request: Request,
  options?: RunOptions
) => Promise<RunOutcome<Output, Call>>

/** Nothing starts until it is iterated, and leaving the loop early is as an abort. */
type Streams<Request> = (
  agent: Agent<unknown>,
  request: Request,
  options?: RunOptions
) => AsyncIterable<AgentEvent | Delta>

type Gives<Request, Result> = (request: Request, options?: CallOptions) => Promise<Result>
type Yields<Request, Item> = (request: Request, options?: CallOptions) => AsyncIterable<Item>

type EventKind = AgentEvent["kind"]

export type SubscriptionSettings<Kind extends EventKind = EventKind> = Shapes["SubscriptionSettings"] & {
  /** Every kind when absent. */
  readonly kinds?: ReadonlyArray<Kind> | undefined
}

export type Delivery<Kind extends EventKind = EventKind> = Shapes["Delivery"] & {
  readonly event: Extract<AgentEvent, { readonly kind: Kind }>
}

/** What the store queues for each subscription. */
export interface Subscriptions {
  readonly list: () => Promise<Shapes["Backlogs"]>
  /** The events that ran out of attempts. */
  readonly deadLetters: Yields<Shapes["DeadLetterSelection"], Shapes["DeadLetter"] & { readonly event?: AgentEvent }>
  /** Queues dead letters again, and gives their number. */
  readonly redeliver: Gives<Shapes["DeadLetterSelection"], number>
  /** Gives dead letters up for good, and gives their number. */
  readonly discard: Gives<Shapes["DeadLetterSelection"], number>
  /** Takes the subscription of this name out of the store, with all that waits for it. */
  readonly remove: Gives<string, void>
}

export type Verdict =
  | { readonly runId: string; readonly intact: true; readonly head: Shapes["Head"] }
  | { readonly runId: string; readonly intact: false; readonly error: Error }

/** The operations of `Harness` and `Audit` in the Effect API. Each throws the error that it would fail with there. */
export interface Harness {
  /** Runs until the run pauses or ends. The same request again gives the current outcome, and runs nothing. */
  readonly run: Runs<RunRequest>
  /** `run` as its durable events, with deltas between them. */
  readonly stream: Streams<RunRequest>
  /** Goes on from a pause that has been answered. Otherwise it gives the current outcome. */
  readonly resume: Runs<Shapes["ResumeRequest"]>
  readonly resumeStream: Streams<Shapes["ResumeRequest"]>
  /** Takes over a run whose owner is gone, or that is queued. */
  readonly recover: Runs<Shapes["RecoverRequest"]>
  /** Goes on from a run that failed or was limited, in a successor. */
  readonly retry: Runs<Shapes["RetryRequest"]>
  readonly retryStream: Streams<Shapes["RetryRequest"]>
  /** Records an approval or a rejection. */
  readonly decide: Gives<Shapes["DecideRequest"], void>
  /** Answers an uncertain effect or a deferred model call. */
  readonly settle: Gives<Shapes["SettleRequest"], void>
  /** Answers a question, or a callback by its token. It gives the run to resume. */
  readonly answer: Gives<Shapes["AnswerRequest"], Shapes["RunKey"]>
  /** Records a message from the requester, which the model gets before its next step. */
  readonly send: Gives<Shapes["SendRequest"], void>
  /** Ends a run from any process. */
  readonly cancel: Gives<Shapes["CancelRequest"], RunOutcome | Shapes["Cancelling"]>
  /** Waits until everything pending has been answered or has expired, or the run has ended. */
  readonly awaitDecisions: Gives<Shapes["AwaitRequest"], void>
  readonly events: Yields<Shapes["EventsRequest"], AgentEvent>
  readonly inspect: Gives<Shapes["RunKey"], Shapes["RunSnapshot"]>
  /** A tenant's runs, newest first. */
  readonly list: Gives<Shapes["ListRequest"], Shapes["RunPage"]>
  /** A tenant's runs that have something pending or are stalled, newest first. */
  readonly inbox: Gives<Shapes["PageRequest"], Shapes["InboxPage"]>
  /** Who asked, what was proposed, which rule decided, who approved, what ran, and what it cost. */
  readonly audit: Gives<Shapes["RunKey"], AuditRecord>
  /** Tokens and cost by day, actor, agent or model. */
  readonly usage: Gives<Shapes["UsageRequest"], Shapes["UsageReport"]>
  /** Checks a run's hash chain and replays its journal. It throws `JournalCorrupt`, or gives the current head. */
  readonly verify: Gives<Shapes["VerifyRequest"], Shapes["Head"]>
  readonly verifyAll: Yields<Shapes["Selection"], Verdict>
  /** One line of JSON for each selected run. */
  readonly exportJsonl: Yields<Shapes["Selection"], string>
  /** These delete runs that are over, and give their number. */
  readonly remove: Gives<Shapes["RemoveRequest"], number>
  readonly removeRun: Gives<Shapes["RemoveRunRequest"], number>
  readonly removeSession: Gives<Shapes["RemoveSessionRequest"], number>
  readonly removeTenant: Gives<Shapes["RemoveTenantRequest"], number>
  readonly prune: Gives<Shapes["PruneRequest"], number>
  /** From now until `close`, delivers events at least once, and in order within a run. One that throws is sent again. */
  readonly subscribe: <const Kind extends EventKind = EventKind>(
    options: SubscriptionSettings<Kind> & {
      readonly handle: (delivery: Delivery<Kind>, options: { readonly signal: AbortSignal }) => unknown
    }
  ) => Promise<void>
  /** A subscription that posts each event, signed as Standard Webhooks says. */
  readonly webhook: (
    options: SubscriptionSettings & { readonly url: string | URL; readonly secret: string | ReadonlyArray<string> }
  ) => Promise<void>
  readonly subscriptions: Subscriptions
  /** The HTTP API and the console. From now until `close`, these agents' runs go on by themselves once answered. */
  readonly handler: (options: HandlerOptions) => (request: Request) => Promise<Response>
  /** Lets the handlers' runs pause or end, stops every call that is under way, and closes the store. */
  readonly close: () => Promise<void>
}
