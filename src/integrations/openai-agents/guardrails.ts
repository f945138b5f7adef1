import {
  InputGuardrailTripwireTriggered,
  OutputGuardrailTripwireTriggered,
  ToolCallError,
  ToolInputGuardrailTripwireTriggered,
  ToolOutputGuardrailTripwireTriggered
} from "@openai/agents"
import type { Extension } from "../../contract/Extension.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import { toJson } from "./parts.js"

interface Verdict {
  readonly guardrail: { readonly name: string }
  readonly output: { readonly outputInfo?: unknown }
}

export const tripOf = (stage: Extensions.Guardrail["stage"], { guardrail, output }: Verdict): Extension =>
  Extensions.guardrail.make({ name: guardrail.name, stage, info: toJson(output.outputInfo) })

/** The guardrail that an error of the SDK's comes from, if it comes from one. */
export const tripIn = (error: unknown): Extension | undefined => {
  if (error instanceof ToolCallError) return tripIn(error.error)
  if (error instanceof InputGuardrailTripwireTriggered) return tripOf("input", error.result)
  if (error instanceof OutputGuardrailTripwireTriggered) return tripOf("output", error.result)
  if (error instanceof ToolInputGuardrailTripwireTriggered) return tripOf("tool_input", error.result)
  if (error instanceof ToolOutputGuardrailTripwireTriggered) return tripOf("tool_output", error.result)
  return undefined
}
