import {
  type FunctionTool,
  invokeFunctionTool,
  type RunContext,
  runToolInputGuardrails,
  runToolOutputGuardrails,
  type Tool,
  type ToolInputGuardrailResult,
  type ToolOutputGuardrailResult,
  withCustomSpan
} from "@openai/agents"
import { describeToolError } from "../../contract/describe.js"
import type { Extension } from "../../contract/Extension.js"
import { type ToolSpec, toolResultText } from "../../contract/Tool.js"
import { verbatim } from "../../wire/fields.js"
import { objectRoot } from "../../wire/jsonSchema.js"
import type { Report } from "./Batch.js"
import type { Conversation } from "./Conversation.js"
import { tripOf } from "./guardrails.js"
import { hasAttachments } from "./items.js"
import { watchMcpCalls } from "./mcpErrors.js"
import type { NativeAgent } from "./Options.js"
import { completedWith, errorTextOf } from "./toolOutput.js"

type NativeFunction = Extract<Tool, { type: "function" }>
type Details = Parameters<NativeFunction["invoke"]>[2]

const noApproval = async (): Promise<boolean> => false

/** One of the harness's tools, as the SDK sees it. All it does is wait for the harness's result. */
export const ownTool = (spec: ToolSpec, conversation: Conversation): FunctionTool => ({
  type: "function",
  name: spec.name,
  description: spec.description,
  parameters: verbatim(objectRoot(spec.inputSchema)),
  strict: false,
  needsApproval: noApproval,
  isEnabled: async () => true,
  invoke: async (_context, _input, details) => {
    const { batch } = conversation
    const id = details?.toolCall?.callId ?? ""
    const result = await batch.perform(id)
    if (!hasAttachments(result)) batch.deliver(id)
    return toolResultText(result)
  }
})

/**
 * The SDK turns a tool's exception into text for the model, and the only mark that it leaves is an error on the
 * current span, whether or not tracing is on.
 */
const invoke = (
  tool: NativeFunction,
  runContext: RunContext,
  input: string,
  details: Details
): Promise<{ readonly toolOutput: unknown; readonly failed: boolean }> =>
  withCustomSpan(
    async (span) => {
      let failed = false
      const setError = span.setError.bind(span)
      span.setError = (error) => {
        failed = true
        setError(error)
      }
      watchMcpCalls(span)
      const raising = { ...tool, timeoutBehavior: "raise_exception" } as const
      const toolOutput = await invokeFunctionTool({ tool: raising, runContext, input, details })
      return { toolOutput, failed }
    },
    { data: { name: `granted ${tool.name}` } }
  )

/** A native function tool that runs only when granted. Its guardrails run inside the grant, so they are recorded. */
export const gatedFunction = (tool: NativeFunction, agent: NativeAgent, conversation: Conversation): Tool => ({
  ...tool,
  needsApproval: noApproval,
  inputGuardrails: [],
  outputGuardrails: [],
  timeoutMs: undefined,
  invoke: async (context, input, details) => {
    const { batch } = conversation
    const toolCall = details?.toolCall
    if (toolCall === undefined) throw new Error(`${tool.name} was invoked without a call`)
    const extensions: Array<Extension> = []
    const checks = {
      context,
      agent,
      toolCall,
      onResult: (verdict: ToolInputGuardrailResult | ToolOutputGuardrailResult) => {
        if (verdict.output.behavior.type === "rejectContent") extensions.push(tripOf(verdict.guardrail.type, verdict))
      }
    }
    let live: { readonly output: unknown } | { readonly tripped: unknown } | undefined
    const tripped = (error: unknown): string => {
      live = { tripped: error }
      return describeToolError(error)
    }

    const result = await batch.perform(toolCall.callId, async (): Promise<Report> => {
      const refusal = await runToolInputGuardrails({ ...checks, guardrails: tool.inputGuardrails }).then(
        (verdict) => (verdict.type === "reject" ? verdict.message : undefined),
        tripped
      )
      if (refusal !== undefined) return { result: { status: "denied", reason: refusal }, extensions }
      const { toolOutput, failed } = await invoke(tool, context, input, details)
      const output = await runToolOutputGuardrails({ ...checks, guardrails: tool.outputGuardrails, toolOutput }).catch(
        tripped
      )
      if (failed) throw new Error(errorTextOf(output))
      live ??= { output }
      return { result: completedWith(output), extensions }
    })
    if (live || !hasAttachments(result)) batch.deliver(toolCall.callId)
    if (live && "tripped" in live) throw live.tripped
    if (live) return live.output
    return result.status === "completed" ? result.output : toolResultText(result)
  }
})
