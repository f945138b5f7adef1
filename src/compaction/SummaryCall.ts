import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { clip } from "../contract/describe.js"
import type { ProviderEvent } from "../contract/ProviderEvent.js"
import { failed } from "../plan/endings.js"
import type { Ending, Fact } from "../plan/types.js"
import type { Input } from "../provider/Provider.js"
import type { Compaction } from "./contract.js"
import type { SummaryRequest } from "./request.js"

type Result = Either.Either<Omit<Compaction, "covers">, Ending>

/** A summary, or the ending that its failure would be for the run. */
export type Written = Effect.Effect<Result>

const deferred = {
  _tag: "ModelError",
  reason: "unknown",
  message: "The answer was deferred, and a summary cannot wait for it",
  retryable: false
} as const

/** It has no tools and no session, so a provider keeps it apart from the run's conversation. */
export const summaryInput = (
  { request, agent, maxEventBytes }: Input,
  { instructions, task }: SummaryRequest
): Input => {
  const { tenantId, runId, actorId, roles, metadata } = request
  return {
    request: { tenantId, runId, actorId, roles, metadata, task },
    agent,
    instructions,
    tools: [],
    transcript: [{ role: "user", content: [{ type: "text", text: task }] }],
    maxEventBytes
  }
}

/** Follows a provider's stream that writes a summary. Only its model calls concern the run, as nested ones. */
export class SummaryCall {
  /** Of the last answer. */
  #step = 0
  /** Calls that were asked for and have not ended. */
  open = 0

  /** The event as the run is to hear of it, if at all. */
  translate(event: ProviderEvent): ProviderEvent | undefined {
    switch (event.kind) {
      case "model.requested":
        this.open++
        return { ...event, data: { ...event.data, nested: true } }
      case "model.completed":
      case "model.failed":
      case "model.deferred":
        this.open--
        this.#step = event.data.step
        if (event.kind !== "model.deferred") return event
        return { ...event, kind: "model.failed", data: { step: this.#step, error: deferred } }
      default:
        return undefined
    }
  }

  /** From how the stream ended. */
  result(last: Fact, runId: string): Result {
    if (last.kind === "provider.broke") return Either.left(last.ending)
    if (last.kind === "run.failed") {
      const { error } = last.data
      return Either.left(failed({ ...error, message: clip(`The summary failed: ${error.message}`) }))
    }
    const output = last.kind === "run.completed" && this.open === 0 ? last.data.output : ""
    const summary = (typeof output === "string" ? output : JSON.stringify(output)).trim()
    if (summary !== "") return Either.right({ id: `${runId}/${this.#step}`, summary })
    return Either.left(failed({ _tag: "ProviderError", message: "The model was asked for a summary, and gave none" }))
  }
}
