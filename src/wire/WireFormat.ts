import type { JsonObject } from "../contract/Json.js"
import type { Delta } from "../contract/Message.js"
import type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
import type { ReportedUsage } from "../contract/Usage.js"

export type EmitDelta = (kind: Delta["kind"], text: string) => void

/** Folds the events of one stream into the body that the same call would have returned without streaming. */
export interface Assembler {
  /** Gives the size of what it kept of the event, or nothing if it skipped it. */
  readonly push: (event: JsonObject) => number | undefined
  /** "finished" once the model has stopped, and "closed" once no further event can matter. */
  readonly progress: () => "open" | "finished" | "closed"
  readonly body: () => JsonObject
}

/** What the transport knows about a response. */
export interface TransportIds {
  readonly requestId?: string | undefined
  readonly traceId?: string | undefined
}

/** How one API's answers are read. */
export interface WireFormat<Request> {
  readonly assemble: (emit: EmitDelta) => Assembler
  /** Throws when the body is not an answer. */
  readonly read: (body: JsonObject, ids: TransportIds, request: Request) => ModelCandidate | DeferredOutcome
  readonly usage: (body: JsonObject) => ReportedUsage | undefined
}
