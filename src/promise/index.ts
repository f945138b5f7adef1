export { type Agent, type AgentOptions, asTool, defineAgent, type Guard, type SubagentOptions } from "./agents.js"
export { createHarness } from "./createHarness.js"
export * from "./errors.js"
export type { CallOptions, Delivery, HandlerOptions, Harness, HarnessOptions, RunOptions, Store } from "./Harness.js"
export type { Json, JsonObject } from "./json.js"
export * as Policy from "./Policy.js"
export * as Quota from "./Quota.js"
export * as Redact from "./Redact.js"
export * from "./tools.js"
export type {
  AgentEvent,
  AnyCall,
  Attachment,
  AuditRecord,
  Budget,
  Delta,
  Model,
  ModelAdapter,
  Pending,
  Principal,
  Requester,
  RunOutcome,
  RunRequest
} from "./types.js"
