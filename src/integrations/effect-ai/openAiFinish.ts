import { type FinishReason, isCutOff, type OutputPart, textOf } from "../../contract/Message.js"
import { ModelError } from "../../contract/ModelError.js"
import type { ReportedUsage } from "../../contract/Usage.js"

interface Answer {
  readonly output: ReadonlyArray<OutputPart>
  readonly usage: ReportedUsage
  /** Whether a text or a call started and never ended. */
  readonly unfinished: boolean
}

/**
 * When it streams, @effect/ai-openai gives a failed response an ordinary finish reason, and drops the words of a
 * refusal. What is left of the answer shows both. It throws for the failure.
 */
export const openAiFinish = (said: FinishReason, { output, usage, unfinished }: Answer): FinishReason => {
  if (isCutOff(said)) return said
  // Only an incomplete response names a reason, so one that the Layer does not know is a cut-off too.
  if (said === "other") return "length"
  const hasCall = output.some((part) => part.type === "tool-call")
  const hasMessage = output.some((part) => part.type === "text")
  if (unfinished || !(hasCall || hasMessage)) {
    throw new ModelError({ reason: "server", message: "The response ended without an answer", retryable: true, usage })
  }
  return hasCall || textOf(output) !== "" ? said : "refusal"
}
