import { randomUUID } from "node:crypto"
import { tool } from "@langchain/core/tools"
import { createReactAgent } from "@langchain/langgraph/prebuilt"
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite"
import { ChatOpenAI } from "@langchain/openai"
import { z } from "zod"
import { API_KEY, DESCRIPTION, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

/** It always has its SQLite checkpointer, with that package's own settings. */
export const prepare = ({ job, baseURL, lookup, filename }) => {
  const llm = new ChatOpenAI({
    model: MODEL,
    apiKey: API_KEY,
    maxRetries: 0,
    useResponsesApi: false,
    configuration: { baseURL }
  })
  const schema = z.object({ id: z.int() })
  const tools = toolNames(job).map((name) => tool(lookup, { name, description: DESCRIPTION, schema }))
  const checkpointer = SqliteSaver.fromConnString(filename)
  const graph = createReactAgent({ llm, tools, prompt: INSTRUCTIONS, checkpointer })
  const converse = () => async (onText) => {
    const stream = await graph.stream(
      { messages: [{ role: "user", content: TASK }] },
      { configurable: { thread_id: randomUUID() }, streamMode: "messages", recursionLimit: 2 * job.steps + 1 }
    )
    for await (const [message] of stream) if (message.type === "ai" && message.content) onText(message.content)
  }
  return Object.assign(converse, { close: () => checkpointer.db.close() })
}
