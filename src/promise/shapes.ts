// Only types are taken from this module. They are inferred, so that its declaration spells them out: see `Plain`.
import type { Effect } from "effect/Effect"
import type { Principal } from "../app/Authenticator.js"
import type { ModelContext, ModelProfile, ModelSettings } from "../contract/ModelAdapter.js"
import type { Head } from "../contract/RunOutcome.js"
import type { InboxRun } from "../contract/RunView.js"
import type { AppOptions } from "../http/settings.js"
import type * as Core from "../index.js"
import type { AdapterOptions } from "../integrations/ai-sdk/AiSdkProvider.js"
import type * as PostgresStore from "../store/PostgresStore.js"
import type * as SqliteStore from "../store/SqliteStore.js"
import type { Plain } from "./runtime/plain.js"

type First<F extends (...given: never) => unknown> = Parameters<F>[0]

declare const plain: <T>() => Plain<T>

const inferred = () => ({
  AgentEvent: plain<Core.AgentEvent>(),
  AnswerRequest: plain<Core.Harness.AnswerRequest>(),
  AskOptions: plain<Core.Policy.AskOptions>(),
  Attachment: plain<Core.Attachment>(),
  AuditRecord: plain<Core.AuditRecord>(),
  AwaitRequest: plain<Core.Harness.AwaitRequest>(),
  Backlogs: plain<Effect.Success<typeof Core.Subscription.list>>(),
  Budget: plain<Core.Budget>(),
  Call: plain<Omit<Core.Policy.Call<unknown>, "input">>(),
  Cancelling: plain<Core.Harness.Cancelling>(),
  CancelRequest: plain<Core.Harness.CancelRequest>(),
  Candidate: plain<Core.ModelCandidate | Core.DeferredOutcome>(),
  Context: plain<Core.Tool.Context>(),
  ContextOptions: plain<Core.Agent.Agent["context"]>(),
  DeadLetter: plain<Omit<Core.Subscription.DeadLetter, "event">>(),
  DeadLetterSelection: plain<Core.Subscription.Selection>(),
  DecideRequest: plain<Core.Harness.DecideRequest>(),
  Decision: plain<Core.Policy.Decision>(),
  Delivery: plain<Omit<Core.Subscription.Delivery, "event">>(),
  Delta: plain<Core.Delta>(),
  EventsRequest: plain<Core.Harness.EventsRequest>(),
  HandlerOptions: plain<AppOptions & Core.Dispatcher.Options>(),
  HarnessOptions: plain<Omit<Core.Harness.Options, "quotas">>(),
  Head: plain<Head>(),
  InboxPage: plain<Core.Harness.Page<InboxRun>>(),
  ListRequest: plain<Core.Harness.ListRequest>(),
  ModelCall: plain<Core.ModelCall>(),
  ModelContext: plain<ModelContext>(),
  ModelCostOptions: plain<First<typeof Core.Quota.modelCost>>(),
  ModelProfile: plain<ModelProfile>(),
  ModelSettings: plain<ModelSettings>(),
  PageRequest: plain<Core.Harness.PageRequest>(),
  Pending: plain<Core.Pending>(),
  PostgresOptions: plain<Omit<PostgresStore.Options, "url">>(),
  Principal: plain<Principal>(),
  PruneRequest: plain<First<typeof Core.Audit.prune>>(),
  QuotaOptions: plain<Core.Quota.Options>(),
  RecoverRequest: plain<Core.Harness.RecoverRequest>(),
  RemoveRequest: plain<First<typeof Core.Audit.remove>>(),
  RemoveRunRequest: plain<First<typeof Core.Audit.removeRun>>(),
  RemoveSessionRequest: plain<First<typeof Core.Audit.removeSession>>(),
  RemoveTenantRequest: plain<First<typeof Core.Audit.removeTenant>>(),
  Requester: plain<Core.Tool.Requester>(),
  Requirement: plain<Core.Requirement>(),
  ResumeRequest: plain<Core.Harness.ResumeRequest>(),
  RetryRequest: plain<Core.Harness.RetryRequest>(),
  RunKey: plain<First<typeof Core.Harness.inspect>>(),
  RunOutcome: plain<Core.RunOutcome>(),
  RunPage: plain<Core.Harness.Page<Core.RunSummary>>(),
  RunRequest: plain<Core.RunRequest>(),
  RunSnapshot: plain<Core.RunSnapshot>(),
  SdkOptions: plain<AdapterOptions>(),
  Selection: plain<Core.Audit.Selection>(),
  SendRequest: plain<Core.Harness.SendRequest>(),
  SettleRequest: plain<Core.Harness.SettleRequest>(),
  SqliteOptions: plain<Omit<SqliteStore.Options, "filename">>(),
  SubscriptionSettings: plain<Omit<Core.Subscription.Settings, "kinds">>(),
  TrustedOptions: plain<Core.Policy.TrustedOptions>(),
  UsageReport: plain<Effect.Success<ReturnType<typeof Core.Audit.usage>>>(),
  UsageRequest: plain<Core.Audit.UsageRequest>(),
  VerifyRequest: plain<First<typeof Core.Audit.verify>>()
})

export type Shapes = ReturnType<typeof inferred>
