import { createOpenAI } from "@ai-sdk/openai"
import { stepCountIs, streamText, tool } from "ai"
import { z } from "zod"
import { API_KEY, DESCRIPTION, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

export const prepare = ({ job, baseURL, lookup }) => {
  const model = createOpenAI({ baseURL, apiKey: API_KEY }).chat(MODEL)
  const lookupTool = tool({ description: DESCRIPTION, inputSchema: z.object({ id: z.int() }), execute: lookup })
  const tools = Object.fromEntries(toolNames(job).map((name) => [name, lookupTool]))
  return () => async (onText) => {
    const result = streamText({
      model,
      tools,
      instructions: INSTRUCTIONS,
      prompt: TASK,
      stopWhen: stepCountIs(job.steps),
      maxRetries: 0,
      telemetry: { isEnabled: false }
    })
    for await (const text of result.textStream) onText(text)
  }
}
