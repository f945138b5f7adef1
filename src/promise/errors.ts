import * as Core from "../index.js"
import { plainErrors } from "./runtime/plain.js"

/** The Effect API's own classes, so `instanceof` and `_tag` work across both. */
export const {
  AgentMismatch,
  DecisionRefused,
  InvalidDefinition,
  InvalidRequest,
  JournalCorrupt,
  MigrationRequired,
  MissingCapabilities,
  ModelError,
  OwnershipLost,
  PendingNotFound,
  PriceUnknown,
  RunBusy,
  RunConflict,
  RunNotFound,
  SessionBusy,
  StoreError
} = plainErrors(Core)

/** Throw this from a tool to say that it changed nothing. Any other failure of a write leaves it uncertain. */
export const Rejected: new (reason: string) => Error & { readonly _tag: "ToolRejected"; readonly reason: string } =
  Core.Tool.Rejected
