export * as Dispatcher from "./app/dispatcher/index.js"
export * as App from "./app/index.js"
export * as Audit from "./audit/Audit.js"
export { AgentEvent } from "./contract/AgentEvent.js"
export { Attachment } from "./contract/Attachment.js"
export { AuditRecord } from "./contract/AuditRecord.js"
export { Budget, StopReason } from "./contract/Budget.js"
export { type Capability, CapabilityManifest, type Requirement } from "./contract/Capability.js"
export { Checkpoint } from "./contract/Checkpoint.js"
export * as Extension from "./contract/Extension.js"
export {
  AgentMismatch,
  DecisionRefused,
  InvalidDefinition,
  InvalidRequest,
  JournalCorrupt,
  MigrationRequired,
  MissingCapabilities,
  OwnershipLost,
  PendingNotFound,
  PriceUnknown,
  RunBusy,
  RunConflict,
  RunNotFound,
  ServicesUnavailable,
  SessionBusy
} from "./contract/errors.js"
export { RunStatus } from "./contract/Identity.js"
export type { Json, JsonObject } from "./contract/Json.js"
export { Delta, Message, OutputPart, ProposedCall } from "./contract/Message.js"
export type { ModelAdapter, ModelCall } from "./contract/ModelAdapter.js"
export { DeferredOutcome, ModelCandidate } from "./contract/ModelCandidate.js"
export { ModelError, ProviderError } from "./contract/ModelError.js"
export { ProviderEvent } from "./contract/ProviderEvent.js"
export { UsageReport } from "./contract/Queries.js"
export { LifecycleViolation, RunFailure } from "./contract/RunFailure.js"
export { Pending, RunOutcome } from "./contract/RunOutcome.js"
export { RunRequest } from "./contract/RunRequest.js"
export { RunSnapshot, RunSummary } from "./contract/RunView.js"
export { StoreError } from "./contract/StoreError.js"
export { PolicyDecision, ToolResult, ToolSpec } from "./contract/Tool.js"
export { RunUsage } from "./contract/Usage.js"
export * as Harness from "./harness/index.js"
export * as Lifecycle from "./lifecycle/index.js"
export * as Model from "./model/index.js"
export * as Agent from "./namespaces/Agent.js"
export * as Policy from "./namespaces/Policy.js"
export * as Tool from "./namespaces/Tool.js"
export * as Provider from "./provider/index.js"
export * as Quota from "./quotas/Quota.js"
export * as RunStore from "./store/index.js"
export * as Subscription from "./subscriptions/index.js"
export * as Redact from "./trust/Redact.js"
