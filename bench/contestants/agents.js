import { Agent, OpenAIProvider, Runner, setTraceProcessors, tool } from "@openai/agents"
import { z } from "zod"
import { API_KEY, DESCRIPTION, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

setTraceProcessors([])

export const prepare = ({ job, baseURL, lookup }) => {
  const modelProvider = new OpenAIProvider({ baseURL, apiKey: API_KEY, useResponses: false })
  const runner = new Runner({ modelProvider, tracingDisabled: true })
  const parameters = z.object({ id: z.int() })
  const tools = toolNames(job).map((name) => tool({ name, description: DESCRIPTION, parameters, execute: lookup }))
  const agent = new Agent({ name: "bench", instructions: INSTRUCTIONS, model: MODEL, tools })
  return () => async (onText) => {
    const result = await runner.run(agent, TASK, { stream: true, maxTurns: job.steps })
    for await (const { data } of result) if (data?.type === "output_text_delta") onText(data.delta)
    await result.completed
  }
}
