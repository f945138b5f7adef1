import { type FinishReason, isCutOff, type OutputPart, textOf } from "../../contract/Message.js"
import { ModelError } from "../../contract/ModelError.js"
import type { ToolSpec } from "../../contract/Tool.js"
import type { ReportedUsage } from "../../contract/Usage.js"

interface Answer {
  readonly output: ReadonlyArray<OutputPart>
  readonly usage: ReportedUsage
  /** Whether a text or a call started and never ended. */
  readonly unfinished: boolean
  readonly tools: ReadonlyArray<ToolSpec>
}

const noWrites = (tool: string, usage: ReportedUsage): ModelError =>
  new ModelError({
    reason: "invalid_request",
    message:
      `@effect/ai-openai does not tell a failed response from a finished one, so it cannot be trusted with ${tool}, ` +
      "which is not a read. Run this agent on OpenAiProvider, from effect-harness/openai",
    retryable: false,
    usage
  })

/**
 * When it streams, @effect/ai-openai gives a failed response an ordinary finish reason, and drops the words of a
 * refusal. What is left of the answer shows the refusal, and most failures. It throws for a failure.
 */
export const openAiFinish = (said: FinishReason, { output, usage, unfinished, tools }: Answer): FinishReason => {
  const write = tools.find(({ effect }) => effect !== "read")
  if (write) throw noWrites(write.name, usage)
  if (isCutOff(said)) return said
  // Only an incomplete response names a reason, so one that the Layer does not know is a cut-off too.
  if (said === "other") return "length"
  const hasCall = output.some((part) => part.type === "tool-call")
  const hasMessage = output.some((part) => part.type === "text")
  // OpenAI counts the tokens of every response that it finishes.
  if (unfinished || (hasCall ? usage.inputTokens === undefined : !hasMessage)) {
    throw new ModelError({ reason: "server", message: "The response ended without an answer", retryable: true, usage })
  }
  return hasCall || textOf(output) !== "" ? said : "refusal"
}
